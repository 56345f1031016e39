#include "models/objectives/ctc.h"

#include "kernels/ctc_loss.h"
#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"
#include "models/search/ctc_search.h"

namespace lockstep {

Objective Ctc(double weight, int blank) {
  const auto fits = [](const Target& target) { return CtcFits(target.tokens, target.frames); };
  const auto sums = [=](const ForwardPass& pass, std::span<const Target> targets) {
    const at::Tensor& logits = pass.frame_logits;
    std::vector<int64_t> clips;
    std::vector<int64_t> input_lengths;
    std::vector<std::vector<int>> fitting;
    for (int64_t clip = 0; clip < std::ssize(targets); ++clip) {
      if (!fits(targets[clip])) continue;
      clips.push_back(clip);
      input_lengths.push_back(targets[clip].frames);
      fitting.push_back(targets[clip].tokens);
    }
    at::Tensor log_probabilities = kernels::LogSoftmax(logits);
    if (clips.size() < targets.size())
      log_probabilities =
          log_probabilities.index_select(0, kernels::Indices(clips, logits.device()));
    return std::vector{kernels::CtcLoss(log_probabilities, input_lengths, fitting, blank)};
  };
  return {{{"ctc", weight}}, fits, sums};
}

}  // namespace lockstep
