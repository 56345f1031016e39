#include "kernels/choose_tokens.h"

#include "kernels/device/launch.h"
#include "kernels/device/token_work.h"
#include "kernels/runtime/transfer.h"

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

}  // namespace lockstep::kernels
