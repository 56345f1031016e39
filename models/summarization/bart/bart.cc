// BART (Lewis et al. 2020), with the parameter names of transformers' BartForConditionalGeneration.

#include <absl/strings/strip.h>

#include <cmath>

#include "kernels/dropout.h"
#include "models/nn/decoder.h"
#include "models/summarization/bart/bart_config.h"

namespace lockstep {
namespace {

using torch::nn::Module;

constexpr const char* kArchitecture = "BartForConditionalGeneration";
constexpr const char* kEmbedding = "model.shared.weight";
constexpr const char* kLogitsBias = "final_logits_bias";
// The table of positions starts with two rows that nothing uses.
constexpr int64_t kFirstPosition = 2;

// The encoder, or the decoder without its output layer.
struct Stack : Module {
  Stack(const BartConfig& config, const TransformerShape& shape, const Embedding* words)
      : words(*words),
        scale(config.scale_embedding ? std::sqrt(shape.width) : 1),
        positions(AddLayer<Embedding>(*this, "embed_positions",
                                      kFirstPosition + config.traits.max_positions, shape.width)),
        norm(AddLayer<LayerNorm>(*this, "layernorm_embedding", shape.width)),
        transformer(AddTransformer(*this, shape)) {}

  at::Tensor Embed(const at::Tensor& tokens, const Places& places) const {
    return norm(kernels::AddScaled(positions.Lookup(places.Positions() + kFirstPosition), scale,
                                   words.Lookup(tokens)));
  }

  const Embedding& words;
  double scale;
  const Embedding& positions;
  const LayerNorm& norm;
  Transformer transformer;
};

// A BartModel has no prefix, and a folder may hold copies of the tied embedding.
std::string OwnName(std::string_view stored) {
  const std::string_view name = absl::StripPrefix(stored, "model.");
  if (name == "lm_head.weight" || name.ends_with(".embed_tokens.weight")) return kEmbedding;
  return name == kLogitsBias ? kLogitsBias : absl::StrCat("model.", name);
}

class Bart final : public Summarizer {
 public:
  explicit Bart(const BartConfig& config)
      : traits_(config.traits),
        logits_bias_(register_buffer(kLogitsBias, torch::zeros({1, traits_.vocab_size}))) {
    auto& model = AddLayer<Module>(*this, "model");
    const auto& words = AddLayer<Embedding>(model, "shared", traits_.vocab_size,
                                            config.encoder.width, /*is_output=*/true);
    encoder_ = &AddLayer<Stack>(model, "encoder", config, config.encoder, &words);
    const auto& stack = AddLayer<Stack>(model, "decoder", config, config.decoder, &words);
    decoder_ = {.stack = stack.transformer,
                .start_token = traits_.start_token,
                .embed = [&stack](const at::Tensor& tokens,
                                  const Places& places) { return stack.Embed(tokens, places); },
                .output =
                    [this, &words](const at::Tensor& states, Dropout&) {
                      return has_logits_bias_ ? words(states) + logits_bias_ : words(states);
                    }};
  }

  SummarizerTraits traits() const override { return traits_; }

  std::unique_ptr<Conditioned> Encode(std::span<const Tokens> sources,
                                      Dropout dropout) const override {
    const auto [tokens, places] = PackedTokens(sources, logits_bias_.device());
    const at::Tensor states =
        encoder_->transformer(encoder_->Embed(tokens, places), places, dropout);
    return decoder_.Given(states, places, dropout);
  }

  absl::Status Initialize(const std::optional<std::filesystem::path>& folder, RandomKey) override {
    ASSIGN_OR_RETURN(const std::set<std::string> stored, StoredWeightNames(folder.value()));
    // Folders that were converted from fairseq have these two.
    Leniency leniency{.unused = {"model.encoder.version", "model.decoder.version"}};
    for (const std::string& name : stored) leniency.own_names[name] = OwnName(name);
    if (!stored.contains(kLogitsBias)) leniency.fresh = {kLogitsBias};
    RETURN_IF_ERROR(LoadWeights(*folder, Weights(), leniency));
    has_logits_bias_ = logits_bias_.cpu().any().item<bool>();
    return absl::OkStatus();
  }

  absl::Status Save(const std::filesystem::path& folder, Json& config) override {
    config["architectures"] = Json::array({kArchitecture});
    return SaveWeights(folder, Weights());
  }

 private:
  NamedTensors Weights() const {
    NamedTensors weights = ParametersOf(*this);
    weights[kLogitsBias] = logits_bias_;
    return weights;
  }

  SummarizerTraits traits_;
  at::Tensor logits_bias_;  // As in transformers, it is not trained. It is 0 in most models.
  bool has_logits_bias_ = false;
  const Stack* encoder_;
  Decoder decoder_;
};

absl::StatusOr<std::unique_ptr<Summarizer>> Create(const ModelSource& source,
                                                   const TaskOptions& options) {
  RETURN_IF_ERROR(CheckArchitecture(source, {kArchitecture, "BartModel", "BartForMaskedLM"}));
  ASSIGN_OR_RETURN(BartConfig config, At(source.ConfigPath(), BartConfig::FromJson(source.config)));
  config.encoder.recompute = config.decoder.recompute = options.recompute_activations;
  return std::make_unique<Bart>(config);
}

// At the common rate of 0.001, fine-tuning would wipe out the pretrained weights.
const bool registered = RegisterSummarizer({.model_type = "bart",
                                            .create = Create,
                                            .defaults = {{"learning_rate", 5e-5}, {"clip_norm", 1}},
                                            .hub_files = {"vocab.json", "merges.txt"},
                                            .has_portable_bits = true});

}  // namespace
}  // namespace lockstep
