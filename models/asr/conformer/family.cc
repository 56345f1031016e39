// Registers the Conformer, with its filter banks and its folder.

#include <iostream>

#include "data/features/augmentation.h"
#include "data/features/normalization.h"
#include "models/asr/conformer/conformer.h"
#include "models/asr/recognizer.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<Normalization> MeasureNormalization(std::span<const AudioClip> clips,
                                                   bool skip_damaged, SharedMap map) {
  constexpr int64_t kClipsPerPiece = 32;
  const auto measure = [&](int64_t piece) -> absl::StatusOr<Json> {
    FeatureSums sums;
    const int64_t end = std::min((piece + 1) * kClipsPerPiece, std::ssize(clips));
    for (int64_t clip = piece * kClipsPerPiece; clip < end; ++clip) {
      const absl::StatusOr<std::vector<float>> samples = ReadAudio(clips[clip], kFeatureSampleRate);
      if (skip_damaged && absl::IsInvalidArgument(samples.status())) continue;
      RETURN_IF_ERROR(samples.status());
      sums.Add(FilterBank(*samples));
    }
    return Json::array({sums.frames, sums.values, sums.squares});
  };
  ASSIGN_OR_RETURN(const std::vector<Json> pieces,
                   map((std::ssize(clips) + kClipsPerPiece - 1) / kClipsPerPiece, measure));
  FeatureSums total;
  for (const Json& piece : pieces) total.Add(FeatureSums{piece[0], piece[1], piece[2]});
  if (total.frames == 0) return BadInput("no clip of the training corpus could be decoded");
  return total.ToNormalization();
}

class ConformerRecognizer final : public Recognizer {
 public:
  static absl::StatusOr<std::unique_ptr<Recognizer>> Create(const ModelSource& source,
                                                            const TaskOptions& options) {
    auto network = std::make_unique<ConformerRecognizer>();
    network->options_ = options;
    const std::string path = source.ConfigPath();
    if (source.folder)
      RETURN_IF_ERROR(At(path, CheckFormatVersion(source.config, kFolderFormatVersion)));
    ASSIGN_OR_RETURN(network->config_, At(path, ConformerConfig::FromJson(source.config)));
    RETURN_IF_ERROR(SetFromFlags({network->masks_.Settings()}, options.settings));
    if (source.folder && options.new_vocabulary) {
      std::cerr << absl::StrCat("note: drawn anew in ", options.model,
                                ", for --new_vocabulary: the output layers\n");
    }
    return network;
  }

  bool has_decoder() const override { return config_.decoder_blocks > 0; }
  bool has_flat_config() const override { return true; }

  SpeechFrontEnd FrontEnd() const override {
    const auto features = [this](std::span<const float> samples, std::optional<RandomKey> key) {
      Features frames = FilterBank(samples);
      normalization_.Apply(frames);
      if (key) MaskFeatures(masks_, *key, frames);
      return at::from_blob(frames.data(), {std::ssize(frames), kMelBins}, at::kFloat).clone();
    };
    return {.min_samples = kFrameLength + (kConformerMinFrames - 1) * kFrameShift,
            .frame_samples = 4 * kFrameShift,
            .output_frames = [](int64_t samples) { return SubsampledLength(FrameCount(samples)); },
            .features = features};
  }

  void Build(const Tokenizer& tokenizer) override {
    layers_.emplace(*this, config_, kMelBins, tokenizer.size(), options_.recompute_activations);
  }

  absl::Status Initialize(const std::optional<fs::path>& folder, RandomKey key) override {
    if (folder && !options_.new_vocabulary) return Load(*folder, Weights());
    InitializeParameters(*this, key);
    if (!folder) return absl::OkStatus();
    return LoadWeights(*folder, Weights(),
                       {.fresh = {"output.weight", "output.bias", "decoder.embedding",
                                  "decoder.output.weight", "decoder.output.bias"}});
  }

  absl::Status Measure(std::span<const AudioClip> clips, SharedMap map) override {
    ASSIGN_OR_RETURN(normalization_, MeasureNormalization(clips, options_.skip_bad_records, map));
    return absl::OkStatus();
  }

  EncodedSpeech Encode(const at::Tensor& features, std::span<const int64_t> lengths,
                       std::optional<RandomKey> key) const override {
    return key ? (*layers_)(features, lengths, options_.dropout, *key)
               : (*layers_)(features, lengths);
  }

  absl::Status Save(const fs::path& folder, Json& config) override {
    config = {{"model_type", config["model_type"]}, {"format_version", kFolderFormatVersion}};
    config.update(ValuesOf(config_.Settings()));
    return SaveWeights(folder, Weights());
  }

 private:
  // The tensors share their memory with this object.
  NamedTensors Weights() {
    NamedTensors weights = ParametersOf(*this);
    weights["features.mean"] = at::from_blob(normalization_.mean.data(), {kMelBins}, at::kFloat);
    weights["features.scale"] = at::from_blob(normalization_.scale.data(), {kMelBins}, at::kFloat);
    return weights;
  }

  TaskOptions options_;
  ConformerConfig config_{};
  AugmentationOptions masks_;
  std::optional<Conformer> layers_;
  Normalization normalization_;
};

Json WithDecoder(ConformerConfig config, int64_t blocks) {
  config.decoder_blocks = blocks;
  return ValuesOf(config.Settings());
}

const bool registered = RegisterRecognizer({
    .model_type = "lockstep-conformer",
    .presets = {{"conformer-tiny", WithDecoder(kConformerTiny, 0)},
                {"conformer-base", WithDecoder(kConformerBase, 0)},
                {"conformer-joint-tiny", WithDecoder(kConformerTiny, 2)},
                {"conformer-joint-base", WithDecoder(kConformerBase, 6)}},
    .create = ConformerRecognizer::Create,
    .settings = {SettingsOf<AugmentationOptions>()},
    .whole_modules = {"output", "decoder.embedding"},
    .has_portable_bits = true,
});

}  // namespace
}  // namespace lockstep
