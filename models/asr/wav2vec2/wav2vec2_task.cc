// Speech recognition with a pretrained wav2vec 2.0 and CTC, in Hugging Face's folders.

#include <absl/strings/str_replace.h>

#include <iostream>
#include <numeric>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "kernels/runtime/transfer.h"
#include "models/asr/speech_task.h"
#include "models/asr/wav2vec2/wav2vec2.h"
#include "models/asr/wav2vec2/wav2vec2_vocabulary.h"
#include "models/io/model_folder.h"
#include "models/registry.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormatVersion = 1;
constexpr const char* kPreprocessorFile = "preprocessor_config.json";
constexpr const char* kProcessorFile = "processor_config.json";
constexpr const char* kMaskVector = "wav2vec2.masked_spec_embed";

// Whether the model takes each clip with mean 0 and variance 1.
absl::StatusOr<bool> ReadNormalizes(const fs::path& folder) {
  // In the order of transformers.
  for (const char* name : {kProcessorFile, kPreprocessorFile}) {
    const std::string path = folder / name;
    if (!Exists(path)) continue;
    ASSIGN_OR_RETURN(const Json file, ReadJsonObject(path));
    const Json json = file.value("feature_extractor", file.value("audio_processor", file));
    if (name == kProcessorFile && json == file) continue;
    if (HasField(json, "sampling_rate") && json["sampling_rate"] != kFeatureSampleRate)
      return BadInput(path, ": \"sampling_rate\" is supported only as ", kFeatureSampleRate);
    return At(path, BooleanField(json, "do_normalize", true));
  }
  return true;
}

// Of a model from the hub, the folder language_model/ is not fetched.
bool HasLanguageModel(const fs::path& folder) {
  const Json preprocessor = ReadJsonObject(folder / kPreprocessorFile).value_or(Json::object());
  return Exists(folder / "language_model") ||
         preprocessor.value("processor_class", Json()) == "Wav2Vec2ProcessorWithLM";
}

// Adds in NumPy's order, so that a clip reaches the model with the bits that transformers gives it.
float PairwiseSum(std::span<const float> x) {
  constexpr size_t kLanes = 8;
  if (x.size() > 128) {
    const size_t half = x.size() / 2 / kLanes * kLanes;
    return PairwiseSum(x.first(half)) + PairwiseSum(x.subspan(half));
  }
  std::array<float, kLanes> sums{};
  const size_t whole = x.size() / kLanes * kLanes;
  for (size_t i = 0; i < whole; ++i) sums[i % kLanes] += x[i];
  const float total =
      ((sums[0] + sums[1]) + (sums[2] + sums[3])) + ((sums[4] + sums[5]) + (sums[6] + sums[7]));
  return std::accumulate(x.begin() + whole, x.end(), total);
}

at::Tensor Standardize(const at::Tensor& samples) {
  const auto mean = [](const at::Tensor& x) -> float {
    return PairwiseSum({x.const_data_ptr<float>(), static_cast<size_t>(x.numel())}) /
           static_cast<double>(x.numel());
  };
  const at::Tensor centred = samples - mean(samples);
  return centred / std::sqrt(mean(centred * centred) + 1e-7F);
}

// Wav2Vec2Model has no prefix, and PyTorch 2.1 renamed the parts of a weight norm.
std::string OwnName(const std::string& stored) {
  const std::string name =
      absl::StrReplaceAll(stored, {{"parametrizations.weight.original0", "weight_g"},
                                   {"parametrizations.weight.original1", "weight_v"}});
  return name.starts_with("wav2vec2.") || name.starts_with("lm_head.") ? name : "wav2vec2." + name;
}

bool IsForPretraining(std::string_view name) {
  return name.starts_with("quantizer.") || name.starts_with("project_q.") ||
         name.starts_with("project_hid.");
}

class Wav2Vec2Task final : public SpeechTask {
 public:
  static absl::StatusOr<std::unique_ptr<Task>> Create(const ModelSource& source,
                                                      const TaskOptions& options) {
    auto task = std::make_unique<Wav2Vec2Task>();
    const fs::path& folder = task->folder_ = source.folder.value();
    const std::string path = folder / kConfigFile;
    task->config_json_ = source.config;
    const Json stored = source.config.value("lockstep", Json());
    if (!stored.is_null()) RETURN_IF_ERROR(At(path, CheckFormatVersion(stored, kFormatVersion)));
    ASSIGN_OR_RETURN(task->config_, At(path, Wav2Vec2Config::FromJson(source.config)));
    RETURN_IF_ERROR(task->Configure(options, /*has_decoder=*/false, stored, path));
    ASSIGN_OR_RETURN(task->normalizes_, ReadNormalizes(folder));
    RETURN_IF_ERROR(task->PlanLoading());
    if (HasLanguageModel(folder)) {
      std::cerr << absl::StrCat("note: ", options.model,
                                " comes with a language model, which Lockstep does not use\n");
    }
    if (options.new_vocabulary) return task;
    RETURN_IF_ERROR(task->Build(
        LoadWav2Vec2Vocabulary(folder, task->config_.vocab_size, task->config_.pad_token_id)));
    return task;
  }

  torch::nn::Module& module() override { return network_.value(); }

  absl::Status Initialize(RandomKey key, SharedMap) override {
    network_->InitializeAdditions(key);
    return LoadWeights(folder_, ParametersOf(module()), leniency_);
  }

  EncodedSpeech Encode(const SpeechBatch& batch, std::optional<RandomKey> key) const override {
    const SpeechOptions& speech = options().speech;
    Wav2Vec2Noise noise;
    if (key) noise = {options().dropout, speech.mask_time_prob, speech.layer_drop, *key};
    EncodedSpeech encoded{.logits =
                              (*network_)(kernels::ToDevice(batch.features, network_->device()),
                                          batch.lengths, noise)};
    for (const int64_t samples : batch.lengths) encoded.frames.push_back(config_.Frames(samples));
    return encoded;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = config_json_;
    for (const char* stale : kStaleConfigKeys) config.erase(stale);
    config.update({{"architectures", Json::array({"Wav2Vec2ForCTC"})},
                   {"vocab_size", vocabulary().size()},
                   {"pad_token_id", vocabulary().blank()},
                   {"lockstep", {{"format_version", kFormatVersion}}}});
    config["lockstep"].update(SettingsToStore());
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    RETURN_IF_ERROR(WriteJson(folder / kPreprocessorFile,
                              {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
                               {"sampling_rate", kFeatureSampleRate},
                               {"do_normalize", normalizes_},
                               {"return_attention_mask", !config_.has_group_norm}}));
    RETURN_IF_ERROR(vocabulary().Save(folder));
    return SaveWeights(folder, ParametersOf(module()));
  }

 private:
  SpeechFrontEnd FrontEnd() const override {
    const auto features = [this](std::span<const float> samples, const AugmentationOptions&,
                                 RandomKey) {
      const at::Tensor x = at::tensor(at::ArrayRef<float>(samples.data(), samples.size()));
      return normalizes_ ? Standardize(x) : x;
    };
    return {.min_samples = config_.MinSamples(),
            .frame_samples = config_.FrameSamples(),
            .output_frames = [this](int64_t samples) { return config_.Frames(samples); },
            .features = features};
  }

  absl::Status BuildFor(const SpeechCorpus&, const std::vector<std::string>& texts) override {
    if (options().speech.vocabulary.units != VocabularyUnits::kChar)
      return BadInput("wav2vec 2.0 takes --vocabulary=char alone, as its tokenizer does");
    return Build(BuildWav2Vec2Vocabulary(texts));
  }

  absl::Status Build(absl::StatusOr<std::unique_ptr<Vocabulary>> units) {
    RETURN_IF_ERROR(units.status());
    SetVocabulary(*std::move(units));
    config_.vocab_size = vocabulary().size();
    network_.emplace(config_, options().recompute_activations);
    if (!options().speech.train_feature_encoder) network_->FreezeFeatureEncoder();
    return absl::OkStatus();
  }

  absl::Status PlanLoading() {
    ASSIGN_OR_RETURN(const std::set<std::string> stored, StoredWeightNames(folder_));
    std::set<std::string> present;
    for (const std::string& name : stored) {
      const std::string own = IsForPretraining(name) ? name : OwnName(name);
      if (IsForPretraining(name) || (own == kMaskVector && !config_.has_mask_vector))
        leniency_.unused.insert(own);
      present.insert(leniency_.own_names[name] = own);
    }
    if (options().new_vocabulary) {
      leniency_.fresh = {"lm_head.weight", "lm_head.bias"};
    } else if (!present.contains("lm_head.weight")) {
      return BadInput(folder_.string(),
                      " has no CTC layer (lm_head), so it writes no text yet; "
                      "train it with --new_vocabulary");
    }
    if (config_.has_mask_vector && !present.contains(kMaskVector))
      leniency_.fresh.insert(kMaskVector);
    for (const auto& [names, fate] :
         {std::pair{&leniency_.fresh, "drawn anew"}, {&leniency_.unused, "not used"}}) {
      if (names->empty()) continue;
      std::cerr << absl::StrCat("note: ", fate, " in ", options().model, ": ",
                                QuotedList(std::vector(names->begin(), names->end())), "\n");
    }
    return absl::OkStatus();
  }

  fs::path folder_;
  Json config_json_;
  Wav2Vec2Config config_;
  bool normalizes_ = true;
  Leniency leniency_;
  std::optional<Wav2Vec2> network_;
};

std::vector<std::string> HubFiles() {
  std::vector<std::string> files{kPreprocessorFile, kProcessorFile};
  files.insert(files.end(), kWav2Vec2VocabularyFiles.begin(), kWav2Vec2VocabularyFiles.end());
  return files;
}

const bool registered = RegisterModelFamily({
    .model_type = "wav2vec2",
    .hub_files = HubFiles(),
    .create = Wav2Vec2Task::Create,
    .topics = {kFieldsTopic, kBeamsTopic, kSpeechTopic, kWav2Vec2Topic},
    .demo = "speech",
});

}  // namespace
}  // namespace lockstep
