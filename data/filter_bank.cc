#include "data/filter_bank.h"

#include <cmath>
#include <limits>
#include <numbers>

#include "third_party/torch.h"

namespace lockstep {
namespace {

constexpr int64_t kFftSize = 512;
constexpr int64_t kSpectrumBins = kFftSize / 2 + 1;
constexpr float kPreemphasis = 0.97F;
constexpr float kInt16Scale = 32768;
constexpr double kLowestHertz = 20;

double Mel(double hertz) { return 1127 * std::log1p(hertz / 700); }

std::array<float, kFrameLength> PoveyWindow() {
  std::array<float, kFrameLength> window;
  for (int i = 0; i < kFrameLength; ++i) {
    const double hann = 0.5 - 0.5 * std::cos(2 * std::numbers::pi * i / (kFrameLength - 1));
    window[i] = static_cast<float>(std::pow(hann, 0.85)) * kInt16Scale;
  }
  return window;
}

struct Triangle {
  int first_bin = 0;
  std::vector<float> weights;
};

std::array<Triangle, kMelBins> MelTriangles() {
  const double spacing = (Mel(kFeatureSampleRate / 2.0) - Mel(kLowestHertz)) / (kMelBins + 1);
  std::array<Triangle, kMelBins> triangles;
  for (int mel_bin = 0; mel_bin < kMelBins; ++mel_bin) {
    const double centre = Mel(kLowestHertz) + (mel_bin + 1) * spacing;
    Triangle& triangle = triangles[mel_bin];
    for (int bin = 0; bin < kFftSize / 2; ++bin) {
      const double weight =
          1 - std::abs(Mel(1.0 * bin * kFeatureSampleRate / kFftSize) - centre) / spacing;
      if (weight <= 0) continue;
      if (triangle.weights.empty()) triangle.first_bin = bin;
      triangle.weights.push_back(static_cast<float>(weight));
    }
  }
  return triangles;
}

// Removes the mean, emphasises, windows and pads one frame.
void ShapeFrame(const float* in, float* out) {
  static const auto window = PoveyWindow();
  // Independent partial sums let the compiler use vectors.
  constexpr int kLanes = 16;
  std::array<float, kLanes> sums{};
  for (int i = 0; i < kFrameLength; i += kLanes) {
    for (int lane = 0; lane < kLanes; ++lane) sums[lane] += in[i + lane];
  }
  const float mean = std::accumulate(sums.begin(), sums.end(), 0.0F) / kFrameLength;
  out[0] = 0;  // The window's first value.
  for (int i = 1; i < kFrameLength; ++i) {
    out[i] = (in[i] - mean - kPreemphasis * (in[i - 1] - mean)) * window[i];
  }
  std::fill(out + kFrameLength, out + kFftSize, 0.0F);
}

// `spectrum` has the real and the imaginary part of each bin.
void MelEnergies(const float* spectrum, float* out) {
  static const auto triangles = MelTriangles();
  std::array<float, kSpectrumBins> power;
  for (int bin = 0; bin < kSpectrumBins; ++bin, spectrum += 2) {
    power[bin] = spectrum[0] * spectrum[0] + spectrum[1] * spectrum[1];
  }
  for (const auto& [first_bin, weights] : triangles) {
    const float energy =
        std::inner_product(weights.begin(), weights.end(), &power[first_bin], 0.0F);
    *out++ = std::max(energy, std::numeric_limits<float>::epsilon());
  }
}

}  // namespace

Features FilterBank(std::span<const float> samples) {
  const int64_t count = FrameCount(std::ssize(samples));
  if (count == 0) return {};
  // MKL's thread count is per thread, and this may be a new one.
  at::internal::lazy_init_num_threads();
  const at::Tensor frames = at::empty({count, kFftSize}, at::kFloat);
  auto* shaped = frames.data_ptr<float>();
  for (int64_t i = 0; i < count; ++i) ShapeFrame(&samples[i * kFrameShift], shaped + i * kFftSize);

  const at::Tensor spectra = at::view_as_real(at::fft_rfft(frames)).contiguous();
  const at::Tensor energies = at::empty({count, kMelBins}, at::kFloat);
  const auto* spectrum = spectra.const_data_ptr<float>();
  auto* energy = energies.data_ptr<float>();
  for (int64_t i = 0; i < count; ++i)
    MelEnergies(spectrum + 2 * kSpectrumBins * i, energy + kMelBins * i);
  energies.log_();

  Features features(count);
  std::memcpy(features.data(), energy, energies.nbytes());
  return features;
}

}  // namespace lockstep
