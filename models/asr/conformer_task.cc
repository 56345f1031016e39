// Speech recognition with a Conformer and CTC.

#include "base/file.h"
#include "base/status.h"
#include "kernels/transfer.h"
#include "models/asr/conformer.h"
#include "models/asr/ctc.h"
#include "models/asr/speech_dataset.h"
#include "models/model_folder.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModelType = "lockstep-conformer";
constexpr int64_t kFormatVersion = 1;
constexpr double kMinSeconds =
    static_cast<double>(kFrameLength + (kConformerMinFrames - 1) * kFrameShift) /
    kFeatureSampleRate;

class ConformerTask final : public Task {
 public:
  static absl::StatusOr<std::unique_ptr<Task>> Create(const ModelSource& source,
                                                      const TaskOptions& options) {
    if (options.summary.self_critical.weight > 0) return BadInput("--rl_weight is for summarizers");
    auto task = std::make_unique<ConformerTask>();
    task->options_ = options;
    task->folder_ = source.folder;
    if (!source.folder) {
      ASSIGN_OR_RETURN(task->config_, ConformerConfig::FromJson(source.config));
      return task;
    }
    const std::string path = *source.folder / kConfigFile;
    RETURN_IF_ERROR(At(path, CheckFormatVersion(source.config, kFormatVersion)));
    ASSIGN_OR_RETURN(task->config_, At(path, ConformerConfig::FromJson(source.config)));
    ASSIGN_OR_RETURN(task->vocabulary_, LoadVocabulary(*source.folder));
    task->network_.emplace(task->config_, kMelBins, task->vocabulary_->size(),
                           options.recompute_activations);
    return task;
  }

  torch::nn::Module& module() override { return network_.value(); }
  std::vector<LossTerm> terms(Split) const override { return {{.name = "ctc"}}; }
  std::vector<std::string> metrics() const override { return {"wer", "cer"}; }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& path, Split split,
                                                Slice slice) override {
    SpeechCorpusOptions reading{
        .min_seconds = kMinSeconds, .skip_bad_records = options_.skip_bad_records, .slice = slice};
    CoveringTexts others(/*words=*/options_.speech.vocabulary.units == "word");
    if (!network_) reading.other_text = [&](const std::string& text) { others.Offer(text); };
    ASSIGN_OR_RETURN(SpeechCorpus corpus, ReadSpeechCorpus(path, reading));
    if (!network_) {
      CHECK(split == Split::kTrain) << "a preset opens its training split first";
      RETURN_IF_ERROR(At(path.string(), BuildFor(corpus, others.texts())));
    }
    return MakeSpeechDataset(std::move(corpus), FrontEnd(), options_.speech, split, slice.quiet);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    ASSIGN_OR_RETURN(SpeechCorpus corpus, ListAudioFiles(files, {.min_seconds = kMinSeconds}));
    return MakeSpeechDataset(std::move(corpus), FrontEnd(), options_.speech, Split::kEvaluation);
  }

  absl::Status Initialize(RandomKey key, SharedMap map) override {
    if (folder_) return LoadWeights(*folder_, Weights());
    InitializeParameters(module(), key);
    ASSIGN_OR_RETURN(normalization_, MeasureNormalization(normalization_sample_, map));
    return absl::OkStatus();
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
    return {CtcLoss(Logits(speech, Dropout(options_.dropout, key)), OutputFrames(speech),
                    speech.targets)};
  }

  Predictions Predict(const Batch& batch) override {
    const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
    const at::Tensor logits = Logits(speech, Dropout());
    const std::vector<int64_t> frames = OutputFrames(speech);
    Predictions predictions{.losses = {CtcLoss(logits, frames, speech.targets)}};
    for (const std::vector<int>& tokens : CtcGreedy(logits, frames)) {
      predictions.texts.push_back(vocabulary_->Decode(tokens));
    }
    return predictions;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = {{"model_type", kModelType}, {"format_version", kFormatVersion}};
    config.update(config_.ToJson());
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    RETURN_IF_ERROR(WriteFile(folder / vocabulary_->file_name(), vocabulary_->Serialize()));
    return SaveWeights(folder, Weights());
  }

 private:
  SpeechFrontEnd FrontEnd() const {
    return {*vocabulary_, normalization_, kConformerMinFrames, SubsampledLength};
  }

  absl::Status BuildFor(const SpeechCorpus& corpus, std::vector<std::string> texts) {
    std::ranges::transform(corpus.utterances, std::back_inserter(texts), &Utterance::text);
    ASSIGN_OR_RETURN(vocabulary_, BuildVocabulary(options_.speech.vocabulary, texts));
    network_.emplace(config_, kMelBins, vocabulary_->size(), options_.recompute_activations);
    normalization_sample_ = NormalizationSample(corpus);
    return absl::OkStatus();
  }

  // They share memory with the task.
  NamedTensors Weights() {
    NamedTensors weights = ParametersOf(module());
    weights["features.mean"] = at::from_blob(normalization_.mean.data(), {kMelBins}, at::kFloat);
    weights["features.scale"] = at::from_blob(normalization_.scale.data(), {kMelBins}, at::kFloat);
    return weights;
  }

  at::Tensor Logits(const SpeechBatch& batch, Dropout dropout) const {
    return (*network_)(kernels::ToDevice(batch.features, network_->device()), batch.frames,
                       dropout);
  }

  static std::vector<int64_t> OutputFrames(const SpeechBatch& batch) {
    std::vector<int64_t> frames(batch.frames.size());
    std::ranges::transform(batch.frames, frames.begin(), SubsampledLength);
    return frames;
  }

  TaskOptions options_;
  std::optional<fs::path> folder_;
  ConformerConfig config_{};
  std::unique_ptr<Vocabulary> vocabulary_;
  std::optional<Conformer> network_;
  std::vector<AudioClip> normalization_sample_;
  Normalization normalization_;
};

const bool registered = RegisterModelFamily({
    .model_type = kModelType,
    .task = "speech",
    .presets = {{"conformer-tiny", kConformerTiny.ToJson()},
                {"conformer-base", kConformerBase.ToJson()}},
    .create = ConformerTask::Create,
});

}  // namespace
}  // namespace lockstep
