// Registers T5.

#include "models/summarization/t5/t5.h"

namespace lockstep {
namespace {

absl::StatusOr<std::unique_ptr<Summarizer>> Create(const ModelSource& source,
                                                   const TaskOptions& options) {
  ASSIGN_OR_RETURN(T5Config config, At(source.ConfigPath(), T5Config::FromJson(source.config)));
  if (source.folder) {
    RETURN_IF_ERROR(CheckArchitecture(source, {config.architecture, "T5WithLMHeadModel"}));
    ASSIGN_OR_RETURN(const std::set<std::string> names, StoredWeightNames(*source.folder));
    // transformers 5 calls every T5 tied when it saves one.
    if (!config.scales_output && names.contains("lm_head.weight")) config.tied = false;
  }
  return std::make_unique<T5>(config, options.recompute_activations);
}

const bool has_t5 = RegisterSummarizer({
    .model_type = "t5",
    .presets = {{"t5-tiny",
                 {{"vocab_size", 4000},
                  {"d_model", 128},
                  {"d_kv", 32},
                  {"d_ff", 512},
                  {"num_layers", 2},
                  {"num_decoder_layers", 2},
                  {"num_heads", 4},
                  {"feed_forward_proj", "relu"},
                  {"tie_word_embeddings", true}}}},
    .create = Create,
});

}  // namespace
}  // namespace lockstep
