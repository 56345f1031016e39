#include "models/asr/ctc.h"

#include "data/vocabulary.h"
#include "kernels/ctc_loss.h"
#include "kernels/transfer.h"

namespace lockstep {

bool CtcFits(std::span<const int> target, int64_t frames) {
  int64_t needed = std::ssize(target);
  for (size_t i = 1; i < target.size(); ++i) needed += target[i] == target[i - 1] ? 1 : 0;
  return frames >= std::max<int64_t>(needed, 1);
}

LossSum CtcLoss(const at::Tensor& logits, std::span<const int64_t> frames,
                std::span<const std::vector<int>> targets) {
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
  return {.sum = kernels::CtcLoss(log_probabilities, input_lengths, fitting, Vocabulary::kBlank),
          .count = std::ssize(clips)};
}

std::vector<std::vector<int>> CtcGreedy(const at::Tensor& logits, std::span<const int64_t> frames) {
  const at::Tensor best = logits.argmax(-1).to(at::kCPU, at::kInt);
  const auto paths = best.accessor<int, 2>();
  std::vector<std::vector<int>> outputs(frames.size());
  for (int64_t clip = 0; clip < std::ssize(frames); ++clip) {
    int previous = Vocabulary::kBlank;
    for (int64_t frame = 0; frame < frames[clip]; ++frame) {
      const int token = paths[clip][frame];
      if (token != previous && token != Vocabulary::kBlank) outputs[clip].push_back(token);
      previous = token;
    }
  }
  return outputs;
}

}  // namespace lockstep
