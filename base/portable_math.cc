#include "base/portable_math.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace lockstep::portable {
namespace {

// The sum of the two is log(2). An exponent times the first is exact.
constexpr double kLog2High = 0x1.62e42ffp-1;
constexpr double kLog2Low = -0x1.718432a1b0e26p-35;

constexpr auto kInverseFactorials = [] {
  std::array<double, 19> inverses{1};
  double factorial = 1;
  for (size_t n = 1; n < inverses.size(); ++n) inverses[n] = 1 / (factorial *= n);
  return inverses;
}();

// Returns sin(angle + quarter_turns * pi / 2).
double TurnedSin(double angle, int quarter_turns) {
  if (!std::isfinite(angle)) return NAN;
  const double turns = std::round(angle * (2 / std::numbers::pi));
  // The three numbers add up to pi / 2, and the first two have few bits.
  const double rest =
      angle - turns * 0x1.921fb544p0 - turns * 0x1.0b4611cp-34 + turns * 0x1.9d9cceba3f91fp-62;
  const int quadrant = (static_cast<int>(std::fmod(turns, 4)) + quarter_turns) & 3;
  const bool takes_sine = quadrant % 2 == 0;
  double series = 0;
  for (int n = takes_sine ? 17 : 18; n >= 0; n -= 2)
    series = kInverseFactorials[n] - rest * rest * series;
  return (quadrant < 2 ? series : -series) * (takes_sine ? rest : 1);
}

}  // namespace

double Exp(double x) {
  if (x < -746) return 0;
  if (!(x < 710)) return x * INFINITY;
  const double doublings = std::round(x * std::numbers::log2e);
  const double rest = x - doublings * kLog2High - doublings * kLog2Low;
  double series = 0;
  for (int n = 13; n >= 0; --n) series = kInverseFactorials[n] + rest * series;
  return std::ldexp(series, static_cast<int>(doublings));
}

double Log(double x) {
  if (x <= 0) return x == 0 ? -INFINITY : NAN;
  if (!std::isfinite(x)) return x;
  int doublings = 0;
  double near_one = std::frexp(x, &doublings);
  if (near_one < std::numbers::sqrt2 / 2) {
    near_one *= 2;
    --doublings;
  }
  // log(near_one) is twice the inverse hyperbolic tangent of this ratio.
  const double ratio = (near_one - 1) / (near_one + 1);
  double series = 0;
#pragma unroll
  for (int n = 21; n > 1; n -= 2) series = ratio * ratio * (1.0 / n + series);
  return doublings * kLog2High + (2 * ratio + (2 * ratio * series + doublings * kLog2Low));
}

double Pow(double base, double exponent) {
  if (exponent != std::trunc(exponent) || std::abs(exponent) > 0x1p62)
    return Exp(exponent * Log(base));
  double power = 1;
  for (auto bits = static_cast<int64_t>(std::abs(exponent)); bits > 0; bits /= 2, base *= base) {
    if (bits % 2 == 1) power *= base;
  }
  return exponent < 0 ? 1 / power : power;
}

double Sin(double angle) { return TurnedSin(angle, 0); }
double Cos(double angle) { return TurnedSin(angle, 1); }

}  // namespace lockstep::portable
