// Registers wav2vec 2.0 and HuBERT (Hsu et al. 2021), with their input and their folders.

#include <absl/strings/str_replace.h>

#include <iostream>
#include <numeric>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/features/filter_bank.h"
#include "models/asr/recognizer.h"
#include "models/asr/wav2vec2/wav2vec2.h"
#include "models/asr/wav2vec2/wav2vec2_vocabulary.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kPreprocessorFile = "preprocessor_config.json";
constexpr const char* kProcessorFile = "processor_config.json";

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

at::Tensor Standardize(const at::Tensor& samples) {
  const auto mean = [](const at::Tensor& x) -> float {
    const float* values = x.const_data_ptr<float>();
    return std::accumulate(values, values + x.numel(), 0.0) / static_cast<double>(x.numel());
  };
  const at::Tensor centred = samples - mean(samples);
  return centred / std::sqrt(mean(centred * centred) + 1e-7F);
}

// Wav2Vec2Model has no prefix, and PyTorch 2.1 renamed the parts of a weight norm.
std::string OwnName(const std::string& stored, const std::string& prefix) {
  const std::string name =
      absl::StrReplaceAll(stored, {{"parametrizations.weight.original0", "weight_g"},
                                   {"parametrizations.weight.original1", "weight_v"}});
  return name.starts_with(prefix) || name.starts_with("lm_head.") ? name : prefix + name;
}

bool IsForPretraining(std::string_view name) {
  return name.starts_with("quantizer.") || name.starts_with("project_q.") ||
         name.starts_with("project_hid.");
}

class Wav2Vec2Recognizer final : public Recognizer {
 public:
  static absl::StatusOr<std::unique_ptr<Recognizer>> Create(const ModelSource& source,
                                                            const TaskOptions& options) {
    auto network = std::make_unique<Wav2Vec2Recognizer>();
    const fs::path& folder = source.folder.value();
    network->task_ = options;
    RETURN_IF_ERROR(SetFromFlags({network->options_.Settings()}, options.settings));
    ASSIGN_OR_RETURN(network->config_,
                     At(source.ConfigPath(), Wav2Vec2Config::FromJson(source.config)));
    ASSIGN_OR_RETURN(network->normalizes_, ReadNormalizes(folder));
    RETURN_IF_ERROR(network->PlanLoading(folder));
    if (HasLanguageModel(folder)) {
      std::cerr << absl::StrCat("note: ", options.model,
                                " comes with a language model, which Lockstep does not use\n");
    }
    return network;
  }

  SpeechFrontEnd FrontEnd() const override {
    const auto features = [this](std::span<const float> samples, std::optional<RandomKey>) {
      const at::Tensor x = at::tensor(at::ArrayRef<float>(samples.data(), samples.size()));
      return normalizes_ ? Standardize(x) : x;
    };
    return {.min_samples = config_.MinSamples(),
            .frame_samples = config_.FrameSamples(),
            .output_frames = [this](int64_t samples) { return config_.Frames(samples); },
            .features = features};
  }

  TokenizerOr ReadTokenizer(const fs::path& folder,
                            std::span<const std::string> added) const override {
    return LoadWav2Vec2Vocabulary(folder, config_.vocab_size, config_.pad_token_id, added);
  }

  TokenizerOr MakeTokenizer(const VocabularyOptions& options,
                            const std::vector<std::string>& texts) const override {
    if (options.units == VocabularyUnits::kChar) return BuildWav2Vec2Vocabulary(texts);
    return BadInput("wav2vec 2.0 takes --vocabulary=char alone, as its tokenizer does");
  }

  void Build(const Tokenizer& tokenizer) override {
    config_.vocab_size = tokenizer.size();
    config_.pad_token_id = tokenizer.blank();
    layers_.emplace(*this, config_, options_, task_.recompute_activations);
  }

  absl::Status Initialize(const std::optional<fs::path>& folder, RandomKey key) override {
    layers_->InitializeAdditions(key);
    return Load(*folder, ParametersOf(*this), leniency_);
  }

  EncodedSpeech Encode(const at::Tensor& features, std::span<const int64_t> lengths,
                       std::optional<RandomKey> key) const override {
    return {(*layers_)(features, lengths, task_.dropout, key)};
  }

  absl::Status Save(const fs::path& folder, Json& config) override {
    config.update(
        {{"architectures", Json::array({config_.is_hubert ? "HubertForCTC" : "Wav2Vec2ForCTC"})},
         {"vocab_size", config_.vocab_size},
         {"pad_token_id", config_.pad_token_id}});
    RETURN_IF_ERROR(WriteJson(folder / kPreprocessorFile,
                              {{"feature_extractor_type", "Wav2Vec2FeatureExtractor"},
                               {"sampling_rate", kFeatureSampleRate},
                               {"do_normalize", normalizes_},
                               {"return_attention_mask", !config_.has_group_norm}}));
    return Recognizer::Save(folder, config);
  }

 private:
  absl::Status PlanLoading(const fs::path& folder) {
    ASSIGN_OR_RETURN(const std::set<std::string> stored, StoredWeightNames(folder));
    const std::string prefix = config_.Prefix() + ".";
    const std::string mask_vector = prefix + "masked_spec_embed";
    std::set<std::string> present;
    for (const std::string& name : stored) {
      const std::string own = IsForPretraining(name) ? name : OwnName(name, prefix);
      if (IsForPretraining(name) || (own == mask_vector && !config_.has_mask_vector))
        leniency_.unused.insert(own);
      present.insert(leniency_.own_names[name] = own);
    }
    if (task_.new_vocabulary) {
      leniency_.fresh = {"lm_head.weight", "lm_head.bias"};
    } else if (!present.contains("lm_head.weight")) {
      return BadInput(folder.string(),
                      " has no CTC layer (lm_head), so it writes no text yet; "
                      "train it with --new_vocabulary");
    }
    if (config_.has_mask_vector && !present.contains(mask_vector))
      leniency_.fresh.insert(mask_vector);
    for (const auto& [names, fate] :
         {std::pair{&leniency_.fresh, "drawn anew"}, {&leniency_.unused, "not used"}}) {
      if (names->empty()) continue;
      std::cerr << absl::StrCat("note: ", fate, " in ", task_.model, ": ",
                                QuotedList(std::vector(names->begin(), names->end())), "\n");
    }
    return absl::OkStatus();
  }

  TaskOptions task_;
  Wav2Vec2Options options_;
  Wav2Vec2Config config_;
  bool normalizes_ = true;
  Leniency leniency_;
  std::optional<Wav2Vec2> layers_;
};

bool Register(const std::string& model_type, const Json& defaults) {
  std::vector<std::string> files{kPreprocessorFile, kProcessorFile};
  files.insert(files.end(), kWav2Vec2VocabularyFiles.begin(), kWav2Vec2VocabularyFiles.end());
  return RegisterRecognizer({.model_type = model_type,
                             .create = Wav2Vec2Recognizer::Create,
                             .defaults = defaults,
                             .hub_files = files,
                             .settings = {SettingsOf<Wav2Vec2Options>()},
                             .whole_modules = {"lm_head", "masked_spec_embed", "feature_extractor"},
                             .has_portable_bits = true});
}

// Release 1 has fixed wav2vec 2.0's defaults. HuBERT's are those of our recipe for wav2vec 2.0.
const bool has_wav2vec2 = Register("wav2vec2", Json::object());
const bool has_hubert = Register("hubert", {{"learning_rate", 1e-4}, {"clip_norm", 1}});

}  // namespace
}  // namespace lockstep
