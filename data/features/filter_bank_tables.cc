#include "data/features/filter_bank_tables.h"

#include <absl/base/no_destructor.h>

#include <cmath>
#include <numbers>

#include "base/portable_math.h"

namespace lockstep {
namespace {

constexpr int kPoints = FilterBankTables::kPoints;
constexpr double kFullTurn = 2 * std::numbers::pi;

double Mel(double hertz) { return 1127 * portable::Log(1 + hertz / 700); }

FilterBankTables::Triangle MelTriangle(int mel_bin) {
  constexpr double kLowestHertz = 20;
  constexpr double kHighestHertz = kFeatureSampleRate / 2.0;
  const double spacing = (Mel(kHighestHertz) - Mel(kLowestHertz)) / (kMelBins + 1);
  const double centre = Mel(kLowestHertz) + (mel_bin + 1) * spacing;
  FilterBankTables::Triangle triangle;
  for (int bin = 1; bin < kPoints; ++bin) {
    const double weight = 1 - std::abs(Mel(bin * kHighestHertz / kPoints) - centre) / spacing;
    if (weight <= 0) continue;
    if (triangle.weights.empty()) triangle.first_bin = bin;
    triangle.weights.push_back(static_cast<float>(weight));
  }
  return triangle;
}

FilterBankTables MakeTables() {
  constexpr float kHalfOfInt16Scale = 16384;
  FilterBankTables tables{};
  for (int i = 0; i < kFrameLength; ++i) {
    const double hann = 0.5 - 0.5 * portable::Cos(kFullTurn * i / (kFrameLength - 1));
    tables.window[i] = static_cast<float>(portable::Pow(hann, 0.85)) * kHalfOfInt16Scale;
  }
  for (int k = 0; k < 2 * kPoints; ++k) {
    const double angle = -kFullTurn * k / (2 * kPoints);
    tables.turns[k] = std::complex(portable::Cos(angle), portable::Sin(angle));
  }
  for (int bin = 0; bin < kPoints; ++bin) {
    for (int unit = 1; unit < kPoints; unit *= 4)
      tables.place_of_bin[bin] = 4 * tables.place_of_bin[bin] + bin / unit % 4;
  }
  for (int mel_bin = 0; mel_bin < kMelBins; ++mel_bin)
    tables.triangles[mel_bin] = MelTriangle(mel_bin);
  return tables;
}

}  // namespace

const FilterBankTables& FilterBankTables::Get() {
  static const absl::NoDestructor<FilterBankTables> tables(MakeTables());
  return *tables;
}

}  // namespace lockstep
