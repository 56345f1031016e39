// T5 (Raffel et al. 2020) and mT5 (Xue et al. 2021), with the parameter names of transformers'
// T5ForConditionalGeneration.

#include <algorithm>
#include <cmath>

#include "base/portable_math.h"
#include "kernels/runtime/transfer.h"
#include "models/nn/decoder.h"
#include "models/summarization/summarizer.h"
#include "models/summarization/t5/t5_config.h"

namespace lockstep {
namespace {

using torch::nn::Module;

constexpr LinearOptions kNoBias{.has_bias = false};
// What pretrained T5s add to the residual stream passes fp16's largest number.
constexpr LinearOptions kToResidual{.has_bias = false, .avoids_fp16 = true};

const LayerNorm* AddNorm(Module& parent, const std::string& name, const T5Config& config) {
  return AddRmsNorm(parent, name, config.d_model, config.layer_norm_epsilon);
}

TransformerBlock AddBlock(Module& layers, const T5Config& config, bool decodes) {
  const auto add_layer = [&](const LayerNorm*& norm, const char* name) -> Module& {
    auto& layer = AddLayer<Module>(layers, std::to_string(layers.children().size()));
    norm = AddNorm(layer, "layer_norm", config);
    return AddLayer<Module>(layer, name);
  };
  const AttentionShape shape{.width = config.d_model,
                             .heads = config.num_heads,
                             .head_width = config.d_kv,
                             .scales_scores = false,
                             .drops_weights = true,
                             .names = {"q", "k", "v", "o"},
                             .linear = kToResidual};
  TransformerBlock block{.activation = config.gated ? Activation::kGeluTanh : Activation::kRelu};
  block.self_attention.emplace(add_layer(block.self_norm, "SelfAttention"), shape);
  if (decodes)
    block.source_attention.emplace(add_layer(block.source_norm, "EncDecAttention"), shape);
  Module& dense = add_layer(block.feed_forward_norm, "DenseReluDense");
  block.expand =
      &AddLayer<Linear>(dense, config.gated ? "wi_0" : "wi", config.d_model, config.d_ff, kNoBias);
  if (config.gated)
    block.gate = &AddLayer<Linear>(dense, "wi_1", config.d_model, config.d_ff, kNoBias);
  block.project = &AddLayer<Linear>(dense, "wo", config.d_ff, config.d_model, kToResidual);
  return block;
}

// Half of the buckets are single distances, and the rest widen logarithmically.
int64_t Bucket(int64_t distance, int64_t buckets, int64_t max_distance) {
  const int64_t exact = buckets / 2;
  if (distance < exact) return distance;
  // In fp32 like the original, since rounding decides the distances at a bucket's edge.
  const float share = static_cast<float>(portable::Log(static_cast<float>(distance) / exact)) /
                      static_cast<float>(portable::Log(static_cast<double>(max_distance) / exact));
  return std::min(exact + static_cast<int64_t>(share * (buckets - exact)), buckets - 1);
}

struct Stack : Module {
  Stack(const T5Config& config, bool decodes, bool recompute)
      : config(config), decodes(decodes), transformer{.recompute = recompute} {
    auto& list = AddLayer<Module>(*this, "block");
    for (int i = 0; i < (decodes ? config.num_decoder_layers : config.num_layers); ++i) {
      auto& layers = AddLayer<Module>(AddLayer<Module>(list, std::to_string(i)), "layer");
      transformer.blocks.push_back(AddBlock(layers, config, decodes));
    }
    distances = &AddLayer<Embedding>(*list.named_modules()["0.layer.0.SelfAttention"],
                                     "relative_attention_bias",
                                     config.relative_attention_num_buckets, config.num_heads);
    norm = AddNorm(*this, "final_layer_norm", config);
  }

  void AddDistanceBias(Places& places) const {
    const int64_t side = config.relative_attention_num_buckets / (decodes ? 1 : 2);
    std::vector<int64_t> buckets;
    for (int64_t ahead = 1 - places.keys.longest(); ahead < places.queries.longest(); ++ahead) {
      buckets.push_back(Bucket(std::abs(ahead), side, config.relative_attention_max_distance) +
                        (ahead > 0 && !decodes ? side : 0));
    }
    places.offset_bias =
        distances->Lookup(kernels::Indices(buckets, places.keys.device())).t().contiguous();
  }

  const T5Config config;
  const bool decodes;
  Transformer transformer;
  const Embedding* distances;  // All blocks use the first one's.
  const LayerNorm* norm;
};

class T5 final : public Summarizer {
 public:
  T5(const T5Config& config, bool recompute)
      : config_(config),
        embedding_(
            AddLayer<Embedding>(*this, "shared", config.vocab_size, config.d_model, config.tied)),
        encoder_(AddLayer<Stack>(*this, "encoder", config, /*decodes=*/false, recompute)) {
    const auto& stack = AddLayer<Stack>(*this, "decoder", config, /*decodes=*/true, recompute);
    const Linear* head = config.tied ? static_cast<const Linear*>(&embedding_)
                                     : &AddLayer<Linear>(*this, "lm_head", config.d_model,
                                                         config.vocab_size, kNoBias);
    decoder_ = {
        .stack = stack.transformer,
        .start_token = config.decoder_start_token_id,
        .embed =
            [this, &stack](const at::Tensor& tokens, Places& places) {
              stack.AddDistanceBias(places);
              return embedding_.Lookup(tokens);
            },
        .output =
            [this, &stack, head](const at::Tensor& states, Dropout& dropout) {
              const at::Tensor x = dropout((*stack.norm)(states));
              return (*head)(config_.scales_output ? x * (1 / std::sqrt(config_.d_model)) : x);
            }};
  }

  SummarizerTraits traits() const override {
    return {config_.vocab_size, config_.decoder_start_token_id, config_.eos_token_id};
  }

  std::unique_ptr<Conditioned> Encode(std::span<const Tokens> sources,
                                      Dropout dropout) const override {
    auto [tokens, places] = PackedTokens(sources, embedding_.weight.device());
    encoder_.AddDistanceBias(places);
    const at::Tensor x = encoder_.transformer(embedding_.Lookup(tokens), places, dropout);
    const at::Tensor states = dropout((*encoder_.norm)(x));
    return decoder_.Given(states, places, dropout);
  }

  absl::Status Initialize(const std::optional<std::filesystem::path>& folder,
                          RandomKey key) override {
    if (folder) {
      Leniency leniency{
          .own_names = {{"encoder.embed_tokens.weight", "shared.weight"},
                        {"decoder.embed_tokens.weight", "shared.weight"}},
          // The first T5 checkpoints have it, and nothing uses it.
          .unused = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"}};
      if (config_.tied) leniency.own_names["lm_head.weight"] = "shared.weight";
      return Load(*folder, ParametersOf(*this), leniency);
    }
    // Values within 1/sqrt(inputs) have a third of the variance that T5 gives its weights,
    // 1/inputs.
    InitializeParameters(*this, key);
    const at::NoGradGuard no_grad;
    for (const auto& parameter : named_parameters()) {
      if (parameter->dim() < 2) continue;
      double variance = 3;
      if (parameter.key() == "shared.weight") variance *= config_.d_model;
      if (parameter.key().ends_with(".q.weight")) variance /= config_.d_kv;
      parameter->mul_(std::sqrt(variance));
    }
    return absl::OkStatus();
  }

  // T5's embeddings are so large that training hardly moves them. A mean of old rows would never
  // have the largest logit, and the spare rows are all alike. So each number of a new row comes
  // from another old row, which gives the token a direction of its own.
  void InitializeNewTokens(int64_t first, int64_t end, RandomKey key) override {
    std::vector<int64_t> donors((end - first) * config_.d_model);
    for (size_t i = 0; i < donors.size(); ++i) donors[i] = key.With(i).Below(first);
    const at::Tensor rows = at::tensor(donors).view({end - first, -1});
    const at::NoGradGuard no_grad;
    for (const auto& [name, weight] : ParametersOf(*this)) {
      if (name == "shared.weight" || name == "lm_head.weight")
        weight.slice(0, first, end).copy_(weight.gather(0, rows.to(weight.device())));
    }
  }

  absl::Status Save(const std::filesystem::path& folder, Json& config) override {
    config.update({{"architectures", Json::array({config_.architecture})},
                   {"decoder_start_token_id", config_.decoder_start_token_id},
                   {"tie_word_embeddings", config_.tied}});
    return Summarizer::Save(folder, config);
  }

 private:
  T5Config config_;
  const Embedding& embedding_;
  const Stack& encoder_;
  Decoder decoder_;
};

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
    .hub_files = {"spiece.model"},
    .has_portable_bits = true,
});
const bool has_mt5 = RegisterSummarizer({.model_type = "mt5",
                                         .create = Create,
                                         .hub_files = {"spiece.model"},
                                         .has_portable_bits = true});

}  // namespace
}  // namespace lockstep
