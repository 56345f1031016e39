#include "models/objectives/ctc.h"

#include "kernels/ctc_loss.h"
#include "kernels/runtime/transfer.h"
#include "models/search/ctc_search.h"

namespace lockstep {

int64_t Ctc::Count(const Target& target) const {
  return CtcFits(target.tokens, target.frames) ? 1 : 0;
}

std::vector<at::Tensor> Ctc::Sums(const ForwardPass& pass, std::span<const Target> targets) const {
  const at::Tensor& logits = pass.frame_logits;
  std::vector<int64_t> clips;
  std::vector<int64_t> input_lengths;
  std::vector<std::vector<int>> fitting;
  for (int64_t clip = 0; clip < std::ssize(targets); ++clip) {
    if (Count(targets[clip]) == 0) continue;
    clips.push_back(clip);
    input_lengths.push_back(targets[clip].frames);
    fitting.push_back(targets[clip].tokens);
  }
  at::Tensor log_probabilities = logits.log_softmax(-1, at::kFloat);
  if (clips.size() < targets.size())
    log_probabilities = log_probabilities.index_select(0, kernels::Indices(clips, logits.device()));
  return {kernels::CtcLoss(log_probabilities, input_lengths, fitting, blank_)};
}

}  // namespace lockstep
