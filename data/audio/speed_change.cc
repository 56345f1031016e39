#include "data/audio/speed_change.h"

#include <cmath>
#include <map>
#include <numbers>

#include "base/portable_math.h"
#include "kernels/simd/product.h"

namespace lockstep {
namespace {

// So many output samples span a whole number of input samples, so they all share one filter.
constexpr int64_t kPeriod = 80;
// The product is fastest with this many outputs in a row.
constexpr int64_t kColumns = 16;

// Returns the modified Bessel function of order 0, for an argument of up to 10.
double Bessel(double x) {
  double sum = 0;
  for (int k = 25; k > 0; --k) sum = (1 + sum) * (x * x / (4 * k * k));
  return 1 + sum;
}

// A sinc in a Kaiser window, as a matrix from a stretch of the input to the outputs of a period.
struct Filter {
  explicit Filter(int64_t step)
      : step(step),
        reach(32 * std::max(step, kPeriod) / kPeriod),
        weights((step + 2 * reach + 1) * kPeriod) {
    constexpr double kKaiserBeta = 7.8;
    const double cutoff = 0.955 * kPeriod / std::max(step, kPeriod);
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t input = i / kPeriod - reach;
      const double gap = input - static_cast<double>(i % kPeriod * step) / kPeriod;
      if (std::abs(gap) >= reach) continue;
      const double angle = std::numbers::pi * cutoff * gap;
      const double window = Bessel(kKaiserBeta * std::sqrt(1 - gap / reach * (gap / reach)));
      weights[i] =
          cutoff * (gap == 0 ? 1 : portable::Sin(angle) / angle) * window / Bessel(kKaiserBeta);
    }
  }

  int64_t step;                // The input samples in a period.
  int64_t reach;               // An output reads the inputs that are nearer than this.
  std::vector<float> weights;  // [input, output]
};

}  // namespace

std::optional<std::vector<float>> ChangeSpeed(std::span<const float> samples, double speed,
                                              int64_t size) {
  const double twentieths = std::round(20 * speed);
  if (speed < 0.5 || speed > 2 || std::abs(20 * speed - twentieths) > 1e-9) return std::nullopt;
  const int64_t step = std::llround(speed * kPeriod);
  thread_local std::map<int64_t, Filter> filters;
  const Filter& filter = filters.try_emplace(step, step).first->second;

  const int64_t periods = size / kPeriod + 1;
  const int64_t span = step + 2 * filter.reach + 1;
  std::vector<float> padded;
  padded.reserve(periods * step + span);
  padded.resize(filter.reach);
  padded.insert(padded.end(), samples.begin(), samples.end());
  padded.resize(periods * step + span);
  std::vector<float> changed(periods * kPeriod);

  const simd::Matrix stretches{padded.data(), periods, span, step};  // Its rows overlap.
  const simd::Matrix weights{filter.weights.data(), span, kPeriod, kPeriod};
  const simd::OutMatrix out{changed.data(), periods, kPeriod, kPeriod};
  for (int64_t column = 0; column < kPeriod; column += kColumns) {
    // All other weights of these columns are 0.
    const int64_t first = column * step / kPeriod;
    const int64_t count = kColumns * step / kPeriod + 2 * filter.reach + 2;
    simd::Multiply(stretches.Columns(first, count),
                   weights.Rows(first, count).Columns(column, kColumns), {},
                   out.Columns(column, kColumns));
  }
  changed.resize(size);
  return changed;
}

}  // namespace lockstep
