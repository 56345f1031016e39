#include "models/asr/whisper/whisper.h"

#include "kernels/convolution/convolution.h"
#include "kernels/runtime/transfer.h"

namespace lockstep {
namespace {

using kernels::Packing;
using torch::nn::Module;

constexpr const char* kArchitecture = "WhisperForConditionalGeneration";
constexpr int64_t kTaps = 3;

at::Tensor Convolve(const WeightAndBias& layer, const at::Tensor& x, const Packing& inputs,
                    const Packing& outputs) {
  return kernels::Gelu(
      kernels::Convolution(x, inputs, outputs, layer.weight, layer.bias,
                           {.stride = inputs.rows() / outputs.rows(), .padding = kTaps / 2}));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Whisper>> Whisper::Create(const ModelSource& source,
                                                         const WhisperSettings& settings,
                                                         bool recompute) {
  RETURN_IF_ERROR(CheckArchitecture(source, {kArchitecture, "WhisperModel"}));
  if (source.config.value("tie_word_embeddings", Json(true)) == false)
    return BadInput(source.ConfigPath(), ": \"tie_word_embeddings\" is supported only as true");
  TransformerShape encoder{.blocks = 4,
                           .width = 384,
                           .heads = 6,
                           .feed_forward_width = 1536,
                           .recompute = recompute,
                           .keys_have_bias = false};
  TransformerShape decoder = encoder;
  RETURN_IF_ERROR(At(source.ConfigPath(), ReadTransformerShape(source.config, "encoder", encoder)));
  RETURN_IF_ERROR(At(source.ConfigPath(), ReadTransformerShape(source.config, "decoder", decoder)));
  return std::make_unique<Whisper>(settings, encoder, decoder);
}

Whisper::Whisper(const WhisperSettings& settings, const TransformerShape& encoder,
                 const TransformerShape& decoder)
    : log_mel_(settings.sizes.mel_bins, settings.sizes.samples()) {
  const WhisperSizes& sizes = settings.sizes;
  const int64_t width = encoder.width;
  auto& model = AddLayer<Module>(*this, "model");
  auto& listener = AddLayer<Module>(model, "encoder");
  first_convolution_ =
      &AddLayer<WeightAndBias>(listener, "conv1", std::array{width, sizes.mel_bins, kTaps});
  second_convolution_ =
      &AddLayer<WeightAndBias>(listener, "conv2", std::array{width, width, kTaps});
  // These are sinusoids, which are stored but never trained.
  encoder_positions_ = AddLayer<Embedding>(listener, "embed_positions", sizes.frames, width).weight;
  encoder_positions_.set_requires_grad(false);
  encoder_ = AddTransformer(listener, encoder);
  encoder_norm_ = &AddLayer<LayerNorm>(listener, "layer_norm", width);

  auto& writer = AddLayer<Module>(model, "decoder");
  const auto& words =
      AddLayer<Embedding>(writer, "embed_tokens", sizes.vocab_size, width, /*is_output=*/true);
  const auto& positions = AddLayer<Embedding>(writer, "embed_positions", sizes.max_tokens, width);
  decoder_.stack = AddTransformer(writer, decoder);
  const auto& norm = AddLayer<LayerNorm>(writer, "layer_norm", width);
  decoder_.start_token = settings.tokens.start;
  decoder_.embed = [&words, &positions](const at::Tensor& tokens, const Places& places) {
    return words.Lookup(tokens) + positions.Lookup(places.Positions());
  };
  decoder_.output = [&words, &norm](const at::Tensor& states, Dropout&) {
    return words(norm(states));
  };
}

std::unique_ptr<Aligning> Whisper::Encode(const at::Tensor& features, Dropout dropout) const {
  const at::Device device = encoder_positions_.device();
  const int64_t windows = features.size(0);
  const Packing inputs(std::vector(windows, features.size(1)), device);
  const Places places = Places::Of(std::vector(windows, encoder_positions_.size(0)), device);
  at::Tensor x = kernels::ToDevice(features, device).flatten(0, 1);
  x = Convolve(*second_convolution_, Convolve(*first_convolution_, x, inputs, inputs), inputs,
               places.queries);
  x = (x.unflatten(0, {windows, -1}) + encoder_positions_.to(at::kFloat)).flatten(0, 1);
  const at::Tensor states = (*encoder_norm_)(encoder_(x, places, dropout));
  return decoder_.Given(states, places, dropout);
}

absl::Status Whisper::Initialize(const std::optional<std::filesystem::path>& folder, RandomKey) {
  ASSIGN_OR_RETURN(const std::set<std::string> stored, StoredWeightNames(folder.value()));
  // A WhisperModel has no prefix, and a folder may hold a copy of the tied embedding.
  Leniency leniency;
  for (const std::string& name : stored)
    leniency.own_names[name] = name.starts_with("model.") ? name : "model." + name;
  leniency.own_names["proj_out.weight"] = "model.decoder.embed_tokens.weight";
  return LoadWeights(*folder, ParametersOf(*this), leniency);
}

absl::Status Whisper::Save(const std::filesystem::path& folder, Json& config) {
  config["architectures"] = Json::array({kArchitecture});
  return Network::Save(folder, config);
}

}  // namespace lockstep
