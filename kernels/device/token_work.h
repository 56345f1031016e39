// Picks a token from each row of probabilities.
#pragma once

#include "kernels/device/work.h"

namespace lockstep::device {

// A group for each row. Its lanes sum up runs of tokens, and the first then looks into one run.
struct ChooseTokens {
  static constexpr const char* kName = "ChooseTokens";
  static constexpr int64_t kRunSize = 128;

  void operator()(int64_t row, const auto& lane) const {
    const float* values = probabilities + row * tokens;
    const int64_t runs = CeilDivide(tokens, kRunSize);
    double* totals = run_totals + row * runs;
    const bool samples = draws[row] >= 0;
    Share(lane, 0, runs, [&](int64_t run) {
      double total = 0;
      for (int64_t i = run * kRunSize; i < End(run); ++i)
        total = samples ? total + values[i] : -Min<double>(-values[i], -total);
      totals[run] = total;
    });
    lane.Sync();
    if (lane.index() > 0) return;
    const int64_t token =
        samples ? Sample(values, totals, runs, draws[row]) : Likeliest(values, totals, runs);
    choices[2 * row] = static_cast<double>(token);
    choices[2 * row + 1] = token < 0 ? 0 : values[token];
  }

  int64_t End(int64_t run) const { return Min((run + 1) * kRunSize, tokens); }

  int64_t Likeliest(const float* values, const double* maxima, int64_t runs) const {
    int64_t best = 0;
    for (int64_t run = 1; run < runs; ++run) best = maxima[run] > maxima[best] ? run : best;
    for (int64_t i = best * kRunSize; i < End(best); ++i) {
      if (values[i] > 0 && values[i] == maxima[best]) return i;
    }
    return -1;
  }

  int64_t Sample(const float* values, const double* sums, int64_t runs, double draw) const {
    double total = 0;
    for (int64_t run = 0; run < runs; ++run) total += sums[run];
    double before = 0;
    int64_t run = 0;
    while (run < runs - 1 && before + sums[run] <= draw * total) before += sums[run++];
    double within = 0;
    for (int64_t i = run * kRunSize; i < End(run); ++i) {
      within += values[i];
      if (before + within > draw * total) return i;
    }
    return -1;
  }

  const float* probabilities;  // [row, token]
  int64_t tokens;
  const double* draws;  // For each row: uniform in [0, 1), or negative for the likeliest token.
  double* run_totals;   // Room for [row, run].
  double* choices;      // For each row: the token, or -1, and its probability.
};

}  // namespace lockstep::device
