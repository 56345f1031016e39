// What a recognizer stores beside its network: how it reads text, weighs its losses and decodes.
#pragma once

#include <absl/status/statusor.h>

#include "base/json.h"
#include "data/tokenizers/text_rules.h"

namespace lockstep {

enum class Search { kCtcGreedy, kCtcPrefixBeam, kAttention, kAttentionRescoring };

struct SpeechSettings {
  TextRules text_rules;
  Search search = Search::kCtcGreedy;
  int64_t num_beams = 10;

  // These count only with an attention decoder.
  double ctc_weight = 0.3;
  bool attention_per_utterance = false;  // Its loss's count. Otherwise the tokens.
  double decoding_ctc_weight = 0.3;

  // Takes those that `json` has, under the names of the flags. Refuses what needs a decoder.
  absl::Status Update(const Json& json, bool has_decoder);
  Json ToJson(bool has_decoder) const;
  // Those that the search uses.
  Json Decoding() const;
};

}  // namespace lockstep
