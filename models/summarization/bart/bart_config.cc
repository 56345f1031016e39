#include "models/summarization/bart/bart_config.h"

#include "base/setting.h"

namespace lockstep {

absl::StatusOr<BartConfig> BartConfig::FromJson(const Json& json) {
  if (json.value("tie_word_embeddings", Json(true)) == false)
    return BadInput("\"tie_word_embeddings\" is supported only as true");
  BartConfig config;
  SummarizerTraits& traits = config.traits;
  RETURN_IF_ERROR(SetFromKeys({{"vocab_size", InRange(traits.vocab_size, 4, kMaxTokenId + 1)},
                               {"max_position_embeddings", InRange(traits.max_positions, 3, 16384)},
                               {"scale_embedding", config.scale_embedding}},
                              json));
  const double last = traits.vocab_size - 1;
  RETURN_IF_ERROR(SetFromKeys({{"decoder_start_token_id", InRange(traits.start_token, 0, last)},
                               {"bos_token_id", InRange(traits.first_token, 0, last)},
                               {"eos_token_id", InRange(traits.end_token, 0, last)},
                               {"pad_token_id", InRange(traits.pad_token, 0, last)}},
                              json));
  RETURN_IF_ERROR(ReadTransformerShape(json, "encoder", config.encoder));
  RETURN_IF_ERROR(ReadTransformerShape(json, "decoder", config.decoder));
  return config;
}

}  // namespace lockstep
