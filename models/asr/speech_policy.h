// The policy of a recognizer with CTC, and perhaps with an attention decoder.
#pragma once

#include "models/asr/speech_dataset.h"
#include "models/objectives/reward_options.h"

namespace lockstep {

// The policy follows the search in `settings`. If that uses CTC alone, so does the policy. If not,
// samples come from the decoder, and a list is scored as attention rescoring scores it. The targets
// must outlive the policy.
Policy SpeechPolicy(const EncodedSpeech& encoded, std::span<const Target> targets, int blank,
                    const SpeechSettings& settings, const RewardOptions& options);

}  // namespace lockstep
