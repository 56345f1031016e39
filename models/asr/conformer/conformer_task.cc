// Speech recognition with a Conformer, by CTC alone or jointly with an attention decoder.

#include <iostream>

#include "base/status.h"
#include "data/features/normalization.h"
#include "kernels/runtime/transfer.h"
#include "models/asr/conformer/conformer.h"
#include "models/asr/speech_task.h"
#include "models/io/model_folder.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModelType = "lockstep-conformer";
constexpr int64_t kFormatVersion = 1;

// Spread evenly over the corpus.
std::vector<AudioClip> NormalizationSample(const SpeechCorpus& corpus) {
  constexpr size_t kMaxClips = 5000;
  const size_t size = corpus.utterances.size();
  std::vector<AudioClip> clips(std::min(size, kMaxClips));
  for (size_t i = 0; i < clips.size(); ++i)
    clips[i] = corpus.utterances[i * size / clips.size()].audio;
  return clips;
}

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

class ConformerTask final : public SpeechTask {
 public:
  static absl::StatusOr<std::unique_ptr<Task>> Create(const ModelSource& source,
                                                      const TaskOptions& options) {
    auto task = std::make_unique<ConformerTask>();
    task->folder_ = source.folder;
    const std::string path = source.folder ? *source.folder / kConfigFile : "";
    if (source.folder) RETURN_IF_ERROR(At(path, CheckFormatVersion(source.config, kFormatVersion)));
    ASSIGN_OR_RETURN(task->config_, At(path, ConformerConfig::FromJson(source.config)));
    RETURN_IF_ERROR(
        task->Configure(options, task->config_.decoder_blocks > 0, source.config, path));
    if (source.folder && options.new_vocabulary) {
      std::cerr << absl::StrCat("note: drawn anew in ", options.model,
                                ", for --new_vocabulary: the output layers\n");
    } else if (source.folder) {
      RETURN_IF_ERROR(task->Build(LoadVocabulary(*source.folder)));
    }
    return task;
  }

  torch::nn::Module& module() override { return network_.value(); }

  absl::Status Initialize(RandomKey key, SharedMap map) override {
    if (folder_ && !options().new_vocabulary) return LoadWeights(*folder_, Weights());
    InitializeParameters(module(), key);
    if (folder_) {
      return LoadWeights(*folder_, Weights(),
                         {.fresh = {"output.weight", "output.bias", "decoder.embedding",
                                    "decoder.output.weight", "decoder.output.bias"}});
    }
    ASSIGN_OR_RETURN(normalization_,
                     MeasureNormalization(normalization_sample_, options().skip_bad_records, map));
    return absl::OkStatus();
  }

  EncodedSpeech Encode(const SpeechBatch& batch, std::optional<RandomKey> key) const override {
    const at::Tensor states =
        (*network_)(kernels::ToDevice(batch.features, network_->device()), batch.lengths,
                    key ? Dropout(options().dropout, *key) : Dropout());
    std::vector<int64_t> frames(batch.lengths.size());
    std::ranges::transform(batch.lengths, frames.begin(), SubsampledLength);
    return {network_->CtcLogits(states), frames, states};
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = {{"model_type", kModelType}, {"format_version", kFormatVersion}};
    config.update(config_.ToJson());
    config.update(SettingsToStore());
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    RETURN_IF_ERROR(vocabulary().Save(folder));
    return SaveWeights(folder, Weights());
  }

 private:
  SpeechFrontEnd FrontEnd() const override {
    const auto features = [this](std::span<const float> samples,
                                 const AugmentationOptions& augmentation, RandomKey key) {
      Features frames = FilterBank(samples);
      normalization_.Apply(frames);
      MaskFeatures(augmentation, key, frames);
      return at::from_blob(frames.data(), {std::ssize(frames), kMelBins}, at::kFloat).clone();
    };
    return {.min_samples = kFrameLength + (kConformerMinFrames - 1) * kFrameShift,
            .frame_samples = 4 * kFrameShift,
            .output_frames = [](int64_t samples) { return SubsampledLength(FrameCount(samples)); },
            .features = features};
  }

  const AttentionDecoder* decoder() const override { return network_->decoder(); }

  absl::Status BuildFor(const SpeechCorpus& corpus,
                        const std::vector<std::string>& texts) override {
    normalization_sample_ = NormalizationSample(corpus);
    return Build(BuildVocabulary(options().speech.vocabulary, texts));
  }

  absl::Status Build(absl::StatusOr<std::unique_ptr<Vocabulary>> units) {
    RETURN_IF_ERROR(units.status());
    SetVocabulary(*std::move(units));
    network_.emplace(config_, kMelBins, vocabulary().size(), options().recompute_activations);
    return absl::OkStatus();
  }

  // They share memory with the task.
  NamedTensors Weights() {
    NamedTensors weights = ParametersOf(module());
    weights["features.mean"] = at::from_blob(normalization_.mean.data(), {kMelBins}, at::kFloat);
    weights["features.scale"] = at::from_blob(normalization_.scale.data(), {kMelBins}, at::kFloat);
    return weights;
  }

  std::optional<fs::path> folder_;
  ConformerConfig config_{};
  std::optional<Conformer> network_;
  std::vector<AudioClip> normalization_sample_;
  Normalization normalization_;
};

Json WithDecoder(ConformerConfig config, int64_t blocks) {
  config.decoder_blocks = blocks;
  return config.ToJson();
}

const bool registered = RegisterModelFamily({
    .model_type = kModelType,
    .presets = {{"conformer-tiny", kConformerTiny.ToJson()},
                {"conformer-base", kConformerBase.ToJson()},
                {"conformer-joint-tiny", WithDecoder(kConformerTiny, 2)},
                {"conformer-joint-base", WithDecoder(kConformerBase, 6)}},
    .hub_files = {kCharactersFile, kPiecesFile},
    .create = ConformerTask::Create,
    .topics = {kFieldsTopic, kBeamsTopic, kSpeechTopic, kSpecAugmentTopic},
    .demo = "speech",
});

}  // namespace
}  // namespace lockstep
