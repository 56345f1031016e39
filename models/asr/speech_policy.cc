#include "models/asr/speech_policy.h"

#include "models/objectives/ctc.h"

namespace lockstep {

Policy SpeechPolicy(const EncodedSpeech& encoded, std::span<const Target> targets, int blank,
                    const SpeechSettings& settings, const RewardOptions& options) {
  Policy ctc = CtcPolicy(encoded.logits, targets, blank, options.temperature);
  if (settings.search == Search::kCtcGreedy || settings.search == Search::kCtcPrefixBeam)
    return ctc;
  Policy attention = DecoderPolicy(encoded.decoder, std::ssize(targets),
                                   {.start_token = blank,
                                    .end_token = blank,
                                    .max_new_tokens = encoded.logits.size(1) + 1,
                                    .temperature = options.temperature,
                                    .length_penalty = 0});
  const double ctc_weight = settings.decoding_ctc_weight;
  if (!options.lists || ctc_weight == 0) return attention;
  const auto score = [=](std::span<const Tokens> outputs) {
    std::vector<Tokens> ended(outputs.begin(), outputs.end());
    for (Tokens& output : ended) output.push_back(blank);
    const at::Tensor of_ctc = ctc_weight * ctc.score(outputs);
    return of_ctc + (1 - ctc_weight) * attention.score(ended);
  };
  return {.list = ctc.list, .score = score};
}

}  // namespace lockstep
