#include "models/objectives/ctc.h"

#include "kernels/choose_tokens.h"
#include "kernels/ctc_loss.h"
#include "kernels/runtime/transfer.h"
#include "kernels/softmax.h"
#include "kernels/sums.h"
#include "models/search/ctc_search.h"

namespace lockstep {
namespace {

std::vector<Tokens> DrawPaths(const at::Tensor& logits, std::span<const Target> targets, int blank,
                              std::span<const Draw> draws) {
  std::vector<int64_t> rows;
  std::vector<std::optional<RandomKey>> keys;
  for (const auto& [clip, key] : draws) {
    for (int64_t frame = 0; frame < targets[clip].frames; ++frame) {
      rows.push_back(clip * logits.size(1) + frame);
      keys.push_back(key ? std::optional(key->With(frame)) : std::nullopt);
    }
  }
  const std::vector<kernels::ChosenToken> paths =
      kernels::ChooseTokens(kernels::Softmax(logits).flatten(0, 1).index_select(
                                0, kernels::Indices(rows, logits.device())),
                            keys);
  std::vector<Tokens> outputs;
  for (auto next = paths.begin(); const Draw& draw : draws) {
    Tokens& output = outputs.emplace_back();
    for (int64_t frame = 0, last = blank; frame < targets[draw.source].frames; ++frame) {
      const int token = next++->token;
      if (std::exchange(last, token) != token && token != blank && token >= 0)
        output.push_back(token);
    }
  }
  return outputs;
}

}  // namespace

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
    return std::vector{
        kernels::Sum(kernels::CtcLosses(log_probabilities, input_lengths, fitting, blank))};
  };
  return {{{"ctc", weight}}, fits, sums};
}

Policy CtcPolicy(const at::Tensor& logits, std::span<const Target> targets, int blank,
                 double temperature) {
  const at::Tensor tempered = logits.to(at::kFloat) / temperature;
  const auto draw = [=](std::span<const Draw> draws) {
    return DrawPaths(tempered, targets, blank, draws);
  };
  const auto list = [=](int64_t size) {
    const ClipScores scores(logits.detach(), targets, blank);
    std::vector<std::vector<Tokens>> lists;
    for (const FrameScores& clip : scores.clips) {
      std::ranges::transform(CtcPrefixBeamSearch(clip, size),
                             std::back_inserter(lists.emplace_back()), &Hypothesis::tokens);
    }
    return lists;
  };
  const auto score = [=](std::span<const Tokens> outputs) {
    const int64_t each = std::ssize(outputs) / std::ssize(targets);
    std::vector<int64_t> frames;
    for (const Target& target : targets) frames.insert(frames.end(), each, target.frames);
    const at::Tensor copies =
        kernels::Spread(kernels::LogSoftmax(tempered).unsqueeze(1),
                        {logits.size(0), each, logits.size(1), logits.size(2)});
    return -kernels::CtcLosses(copies.flatten(0, 1), frames, outputs, blank);
  };
  return {draw, list, score};
}

at::Tensor RankableScores(const at::Tensor& logits) {
  constexpr double kLowest = -1e30;
  return kernels::LogSoftmax(logits).nan_to_num(kLowest, 0, kLowest).contiguous();
}

ClipScores::ClipScores(const at::Tensor& logits, std::span<const Target> targets, int blank)
    : values(RankableScores(logits).cpu()) {
  for (const Target& target : targets) {
    const float* first = values.const_data_ptr<float>() + std::ssize(clips) * values[0].numel();
    clips.push_back({{first, first + target.frames * values.size(2)}, values.size(2), blank});
  }
}

}  // namespace lockstep
