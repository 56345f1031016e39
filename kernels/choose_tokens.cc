#include "kernels/choose_tokens.h"

#include "kernels/device/launch.h"
#include "kernels/device/token_work.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/transfer.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {

std::vector<ChosenToken> ChooseTokens(const at::Tensor& probabilities,
                                      std::span<const std::optional<RandomKey>> keys, Path path) {
  using Work = device::ChooseTokens;
  const int64_t rows = std::ssize(keys);
  const int64_t tokens = probabilities.size(1);
  CHECK(probabilities.is_contiguous() && probabilities.size(0) == rows);
  at::Tensor draws = at::empty({rows}, at::kDouble);
  std::ranges::transform(keys, draws.data_ptr<double>(),
                         [](const auto& key) { return key ? key->Uniform() : -1; });
  draws = ToDevice(draws, probabilities.device());
  const at::Tensor totals = draws.new_empty({rows, device::CeilDivide(tokens, Work::kRunSize)});
  at::Tensor choices = draws.new_empty({rows, 2});
  device::Launch(Work{probabilities.const_data_ptr<float>(), tokens, draws.const_data_ptr<double>(),
                      totals.data_ptr<double>(), choices.data_ptr<double>()},
                 rows, probabilities.device(), path);
  choices = choices.cpu();
  std::vector<ChosenToken> chosen(rows);
  for (const double* choice = choices.const_data_ptr<double>(); ChosenToken& each : chosen) {
    each = {static_cast<int>(choice[0]), static_cast<float>(choice[1])};
    choice += 2;
  }
  return chosen;
}

std::vector<std::vector<ScoredToken>> LikeliestTokens(const at::Tensor& scores, int64_t count,
                                                      Path path) {
  std::vector<std::vector<ScoredToken>> lists(scores.size(0));
  const int64_t tokens = scores.size(1);
  if (!UsesVectorCode(path, scores)) {
    const auto [values, places] = scores.topk(std::min(count, tokens));
    // One copy takes both, so that the host waits once. fp64 holds each of them exactly.
    const at::Tensor both = at::stack({places.to(at::kDouble), values.to(at::kDouble)}, 2).cpu();
    const auto best = both.accessor<double, 3>();
    for (int64_t row = 0; row < best.size(0); ++row) {
      for (int64_t i = 0; i < best.size(1); ++i)
        lists[row].push_back(
            {static_cast<int>(best[row][i][0]), static_cast<float>(best[row][i][1])});
    }
    return lists;
  }
  const at::Tensor dense = scores.contiguous();
  ForEachPartOfRows(scores.size(0), tokens, [&](int64_t first, int64_t rows) {
    for (int64_t row = first; row < first + rows; ++row) {
      const float* values = In(dense) + row * tokens;
      std::vector<ScoredToken>& list = lists[row];
      for (int64_t token = 0;; ++token) {
        const float limit = std::ssize(list) < count ? -INFINITY : list.back().score;
        token += simd::FirstAbove(values + token, tokens - token, limit);
        if (token == tokens) break;
        list.insert(
            std::ranges::upper_bound(list, values[token], std::greater(), &ScoredToken::score),
            {static_cast<int>(token), values[token]});
        if (std::ssize(list) > count) list.pop_back();
      }
    }
  });
  return lists;
}

}  // namespace lockstep::kernels
