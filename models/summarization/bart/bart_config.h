// BART's architecture, under the names and with the defaults of transformers' config.json.
#pragma once

#include <absl/status/statusor.h>

#include "base/json.h"
#include "models/nn/transformer.h"
#include "models/summarization/summarizer.h"

namespace lockstep {

struct BartConfig {
  // Refuses what the network here does not compute.
  static absl::StatusOr<BartConfig> FromJson(const Json& json);

  SummarizerTraits traits{.vocab_size = 50265,
                          .start_token = 2,
                          .end_token = 2,
                          .pad_token = 1,
                          .first_token = 0,
                          .max_positions = 1024};
  TransformerShape encoder{
      .blocks = 12, .width = 1024, .heads = 16, .feed_forward_width = 4096, .norms_first = false};
  TransformerShape decoder = encoder;
  bool scale_embedding = false;
};

}  // namespace lockstep
