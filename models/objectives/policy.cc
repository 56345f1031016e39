#include "models/objectives/policy.h"

#include "kernels/runtime/packing.h"
#include "kernels/sums.h"
#include "models/objectives/likelihood.h"

namespace lockstep {
namespace {

// A decoder whose weights are not finite finishes no beam.
std::vector<Tokens> TokensOf(std::vector<Sequence> sequences, const GenerationOptions& options) {
  std::vector<Tokens> outputs(sequences.size());
  std::ranges::transform(sequences, outputs.begin(), &Sequence::tokens);
  if (outputs.empty()) outputs.push_back({static_cast<int>(options.end_token)});
  return outputs;
}

}  // namespace

Policy DecoderPolicy(std::shared_ptr<const Conditioned> decoder, int64_t sources,
                     const GenerationOptions& options) {
  const auto draw = [=](std::span<const Draw> draws) {
    return TokensOf(DrawSequences(*decoder->StartDecoding(), draws, options), options);
  };
  const auto list = [=](int64_t size) {
    GenerationOptions search = options;
    search.num_beams = size;
    std::vector<std::vector<Tokens>> lists;
    for (std::vector<Sequence>& best : BeamLists(*decoder->StartDecoding(), sources, search))
      lists.push_back(TokensOf(std::move(best), options));
    return lists;
  };
  const auto score = [decoder = std::move(decoder), options](std::span<const Tokens> given) {
    const std::vector outputs(given.begin(), given.end());
    const at::Tensor scores =
        decoder->Scores(outputs, [outputs, options](const at::Tensor& logits, int64_t first) {
          return PolicyScores(logits, outputs, options, first);
        });
    std::vector<int64_t> lengths(outputs.size());
    std::ranges::transform(outputs, lengths.begin(), &Tokens::size);
    const at::Tensor padded = kernels::Packing(lengths, scores.device()).Pad(scores.unsqueeze(1));
    return kernels::SumAlong(padded, 1).flatten();
  };
  return {draw, list, score};
}

at::Tensor PolicyScores(const at::Tensor& logits, std::span<const Tokens> samples,
                        const GenerationOptions& options, int64_t first) {
  std::vector<std::span<const int>> prefixes;
  for (const Tokens& sample : samples) {
    for (size_t size = 0; size < sample.size(); ++size) prefixes.emplace_back(sample.data(), size);
  }
  const auto own = std::span(prefixes).subspan(first, logits.size(0));
  return PickTokens(PolicyLogProbabilities(logits, own, options), samples, first);
}

}  // namespace lockstep
