// Llama (Touvron et al. 2023) and its near variants, Qwen2 and Qwen3, with the parameter names of
// transformers.

#include "models/nn/decoder.h"
#include "models/summarization/causal_lm/llama_config.h"
#include "models/summarization/prompt.h"
#include "models/summarization/summarizer.h"

namespace lockstep {
namespace {

using torch::nn::Module;

TransformerBlock AddBlock(Module& layers, const LlamaConfig& config) {
  const int64_t width = config.hidden_size;
  TransformerBlock block{.activation = Activation::kSilu, .drops_activations = false};
  block.self_norm = AddRmsNorm(layers, "input_layernorm", width, config.rms_norm_eps);
  AttentionShape shape{.width = width,
                       .heads = config.num_attention_heads,
                       .key_heads = config.num_key_value_heads,
                       .head_width = config.head_dim,
                       .drops_weights = config.attention_dropout > 0,
                       .names = {"q_proj", "k_proj", "v_proj", "o_proj"},
                       .linear = {.has_bias = config.attention_bias},
                       .output_has_bias = config.attention_output_bias};
  if (config.has_head_norms) shape.head_norm_epsilon = config.rms_norm_eps;
  block.self_attention.emplace(AddLayer<Module>(layers, "self_attn"), shape);
  block.feed_forward_norm =
      AddRmsNorm(layers, "post_attention_layernorm", width, config.rms_norm_eps);
  auto& dense = AddLayer<Module>(layers, "mlp");
  const LinearOptions options{.has_bias = config.mlp_bias};
  block.expand = &AddLayer<Linear>(dense, "gate_proj", width, config.intermediate_size, options);
  block.gate = &AddLayer<Linear>(dense, "up_proj", width, config.intermediate_size, options);
  block.project = &AddLayer<Linear>(dense, "down_proj", config.intermediate_size, width, options);
  return block;
}

class Llama final : public Summarizer {
 public:
  Llama(LlamaConfig config, bool recompute) : config_(std::move(config)) {
    const int64_t width = config_.hidden_size;
    const bool is_tied = config_.tie_word_embeddings;
    auto& model = AddLayer<Module>(*this, "model");
    const auto& words =
        AddLayer<Embedding>(model, "embed_tokens", config_.vocab_size, width, is_tied);
    auto& list = AddLayer<Module>(model, "layers");
    decoder_.stack.recompute = recompute;
    for (int i = 0; i < config_.num_hidden_layers; ++i)
      decoder_.stack.blocks.push_back(AddBlock(AddLayer<Module>(list, std::to_string(i)), config_));
    const LayerNorm* norm = AddRmsNorm(model, "norm", width, config_.rms_norm_eps);
    const Linear* head = &words;
    if (!is_tied)
      head = &AddLayer<Linear>(*this, "lm_head", width, config_.vocab_size,
                               LinearOptions{.has_bias = false});
    decoder_.embed = [this, &words](const at::Tensor& tokens, Places& places) {
      places.RotateHalves(config_.num_attention_heads, config_.rotary_rates);
      at::Tensor vectors = words.Lookup(tokens);
      if (config_.pad_token_id < 0 || !vectors.requires_grad()) return vectors;
      // As in transformers, reading the padding token trains nothing. SmolLM2 ends each turn with
      // it.
      return at::where((tokens == config_.pad_token_id).unsqueeze(1), vectors.detach(), vectors);
    };
    decoder_.output = [norm, head](const at::Tensor& states, Dropout& dropout) {
      return (*head)((*norm)(states), dropout);
    };
  }

  SummarizerTraits traits() const override {
    return {.vocab_size = config_.vocab_size,
            .start_token = kNoToken,
            .max_positions = config_.max_position_embeddings,
            .is_decoder_only = true};
  }

  std::unique_ptr<Conditioned> Encode(std::span<const Tokens> sources,
                                      Dropout dropout) const override {
    return decoder_.After(sources, config_.vocab_size, dropout);
  }

  absl::Status Initialize(const std::optional<std::filesystem::path>& folder, RandomKey) override {
    Leniency leniency;
    if (config_.tie_word_embeddings)
      leniency.own_names["lm_head.weight"] = "model.embed_tokens.weight";
    // Older folders store the rates of the rotation.
    for (int i = 0; i < config_.num_hidden_layers; ++i)
      leniency.unused.insert(absl::StrCat("model.layers.", i, ".self_attn.rotary_emb.inv_freq"));
    return LoadWeights(folder.value(), ParametersOf(*this), leniency);
  }

 private:
  LlamaConfig config_;
  Decoder decoder_;
};

absl::StatusOr<std::unique_ptr<Summarizer>> Create(const ModelSource& source,
                                                   const TaskOptions& options) {
  ASSIGN_OR_RETURN(const LlamaConfig config,
                   At(source.ConfigPath(), LlamaConfig::FromJson(source.config)));
  RETURN_IF_ERROR(CheckArchitecture(source, {config.architecture}));
  return std::make_unique<Llama>(config, options.recompute_activations);
}

bool Register(const std::string& model_type) {
  return RegisterSummarizer({.model_type = model_type,
                             .create = Create,
                             .defaults = {{"learning_rate", 5e-5},
                                          {"warmup_steps", 20},
                                          {"clip_norm", 1},
                                          {"dropout", 0},
                                          {"micro_batch_tokens", 1024},
                                          {"eval_batch_tokens", 4096}},
                             .hub_files = {"chat_template.jinja"},
                             .settings = {SettingsOf<Prompt>()},
                             .has_portable_bits = true});
}

const bool has_llama = Register("llama");
const bool has_qwen2 = Register("qwen2");
const bool has_qwen3 = Register("qwen3");

}  // namespace
}  // namespace lockstep
