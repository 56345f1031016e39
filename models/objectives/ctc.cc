#include "models/objectives/ctc.h"

#include "kernels/ctc_loss.h"
#include "kernels/runtime/transfer.h"
#include "models/search/ctc_search.h"

namespace lockstep {

LossSum CtcLoss(const at::Tensor& logits, std::span<const int64_t> frames,
                std::span<const std::vector<int>> targets, int blank) {
  std::vector<int64_t> clips;
  std::vector<int64_t> input_lengths;
  std::vector<std::vector<int>> fitting;
  for (int64_t clip = 0; clip < std::ssize(targets); ++clip) {
    if (!CtcFits(targets[clip], frames[clip])) continue;
    clips.push_back(clip);
    input_lengths.push_back(frames[clip]);
    fitting.push_back(targets[clip]);
  }
  if (clips.empty()) return {};
  at::Tensor log_probabilities = logits.log_softmax(-1, at::kFloat);
  if (clips.size() < targets.size())
    log_probabilities = log_probabilities.index_select(0, kernels::Indices(clips, logits.device()));
  return {.sum = kernels::CtcLoss(log_probabilities, input_lengths, fitting, blank),
          .count = std::ssize(clips)};
}

}  // namespace lockstep
