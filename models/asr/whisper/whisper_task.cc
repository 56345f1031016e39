// Registers Whisper. It has a task of its own, because it has no CTC, reads windows of a fixed
// length, and chooses each window of a long recording by the text of the one before.

#include "base/text/text.h"
#include "data/corpora/recordings.h"
#include "models/asr/corpus_dataset.h"
#include "models/asr/whisper/transcriber.h"
#include "models/asr/whisper/window_search.h"
#include "models/objectives/likelihood.h"
#include "models/objectives/reward_training.h"
#include "models/search/segments.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class WhisperTask final : public Task {
 public:
  static absl::StatusOr<std::unique_ptr<Task>> Create(const ModelSource& source,
                                                      const TaskOptions& options) {
    auto task = std::make_unique<WhisperTask>();
    task->source_ = source;
    task->task_ = options;
    ASSIGN_OR_RETURN(const Json stored, StoredSettings(source));
    ASSIGN_OR_RETURN(task->settings_, WhisperSettings::Resolve(source, stored, options.settings));
    ASSIGN_OR_RETURN(task->network_,
                     Whisper::Create(source, task->settings_, options.recompute_activations));
    RETURN_IF_ERROR(task->rewards_.Configure(options, {.rules = task->settings_.text_rules,
                                                       .score_rules = task->score_rules(),
                                                       .is_of_speech = true}));
    return task;
  }

  torch::nn::Module& module() override { return *network_; }
  std::vector<LossTerm> terms(Split split) const override { return ObjectivesOf(split).terms(); }
  std::vector<std::string> metrics() const override { return {"wer", "cer"}; }
  std::optional<TextRules> text_rules() const override { return settings_.text_rules; }
  TextRules score_rules() const override {
    const bool is_cased = settings_.text_rules.empty();
    return settings_.score_rules.value_or(TextRules{.whisper_basic = is_cased, .cjk = is_cased});
  }
  Json DecodingSettings() const override { return settings_.Decoding(); }
  StartingWeights* starting_weights() override { return rewards_.starting_weights(); }
  const Reward* reward() const override { return rewards_.reward(); }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& path, Split split,
                                                Slice slice) override {
    const bool trains = split == Split::kTrain;
    SpeechCorpusOptions reading = Reading();
    reading.slice = slice;
    reading.max_seconds = trains ? settings_.sizes.seconds() : kMaxRecordingSeconds;
    if (trains) reading.check_text = [&](const std::string& text) { return CheckTextFits(text); };
    ASSIGN_OR_RETURN(SpeechCorpus corpus, ReadSpeechCorpus(path, reading));
    RETURN_IF_ERROR(SettleLanguages(corpus, split, /*warns=*/!slice.already_checked));
    if (trains && !slice.already_checked) RETURN_IF_ERROR(AdaptTo(corpus));
    if (rewards_.IsOnFor(split) && !corpus.utterances.empty())
      RETURN_IF_ERROR(rewards_.Try(corpus.utterances[0].id, {&corpus.utterances[0].text, 1}));
    return MakeDataset(std::move(corpus), trains ? WhisperUse::kTrain : WhisperUse::kEvaluate);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    ASSIGN_OR_RETURN(SpeechCorpus recordings, ListRecordings(files, Reading()));
    RETURN_IF_ERROR(SettleLanguages(recordings, Split::kEvaluation, /*warns=*/true));
    if (!settings_.language.empty() && !settings_.tokens.languages.empty() &&
        !task_.settings.contains("language")) {
      std::cerr << absl::StrCat("note: the model's folder sets the language to ",
                                settings_.language,
                                "; for recordings in others, add --language=detect\n");
    }
    return MakeDataset(std::move(recordings), WhisperUse::kPredict);
  }

  absl::Status Initialize(RandomKey key, SharedMap map) override {
    RETURN_IF_ERROR(network_->Initialize(source_.folder, key));
    if (!settings_.language.empty() || trained_languages_.size() != 1) return absl::OkStatus();
    settings_.language = trained_languages_.begin()->first;
    return settings_.language.empty() ? DetectLanguage(map) : absl::OkStatus();
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& speech = dynamic_cast<const WhisperBatch&>(batch);
    std::vector<std::string> languages;
    std::vector<Target> targets;
    for (const WhisperBatch::Window& window : speech.windows) {
      languages.push_back(settings_.language.empty() ? window.language : settings_.language);
      targets.push_back(TargetOf(window, languages.back()));
    }
    const auto encode = [&] {
      return network_->Encode(speech.features, Dropout(task_.dropout, key));
    };
    const auto policy = [&] {
      return WindowPolicy(network_->Encode(speech.features), languages,
                          rewards_.options().temperature, settings_);
    };
    std::vector<LossSum> sums =
        ObjectivesOf(Split::kTrain).Sums({.decoder = encode, .policy = policy}, targets);
    // All ranks have counted a lost clip before any read it, so it stays in the count and adds 0.
    for (size_t term = 0; term < sums.size(); ++term) {
      sums[term].count = speech.counts[term];
      if (targets.empty()) sums[term].sum = at::zeros({}, network_->parameters()[0].options());
    }
    return sums;
  }

  Predictions Predict(const Batch& batch) override {
    const auto& speech = dynamic_cast<const WhisperBatch&>(batch);
    const size_t examples = speech.windows.size() + speech.recordings.size() + speech.lost.size();
    Predictions predictions{{LossSum()},
                            std::vector<std::string>(examples),
                            std::vector(examples, Json::object()),
                            speech.lost};
    const Transcriber transcriber{*network_, settings_, speech.is_unlabelled};
    const auto add = [&](int64_t place, const Transcript& transcript) {
      predictions.texts[place] = settings_.text_rules.Apply(transcript.text);
      if (!transcript.language.empty())
        predictions.details[place]["language"] = transcript.language;
      if (speech.is_unlabelled)
        predictions.details[place].update(DescribeWords(transcript.words, settings_.text_rules));
    };
    if (!speech.windows.empty()) {
      std::shared_ptr<const Aligning> decoder = network_->Encode(speech.features);
      std::vector<Target> targets;
      for (const Transcript& transcript : transcriber.OfWindows(*decoder, speech)) {
        const WhisperBatch::Window& window = speech.windows[targets.size()];
        add(window.place, transcript);
        targets.push_back(TargetOf(window, transcript.language));
      }
      if (!speech.is_unlabelled)
        predictions.losses =
            ObjectivesOf(Split::kEvaluation).Sums({.decoder = [&] { return decoder; }}, targets);
    }
    for (double done = 0; const WhisperBatch::Recording& recording : speech.recordings) {
      const absl::StatusOr<Transcript> transcript = transcriber.OfRecording(
          recording,
          [&](double share) { batch.report_progress((done + share) / speech.recordings.size()); });
      ++done;
      if (transcript.ok()) {
        add(recording.place, *transcript);
      } else if (SkipsClip(transcript.status(), task_.skip_bad_records, recording.name)) {
        predictions.lost.push_back(recording.place);
      } else {
        return {.status = At(recording.name, transcript.status())};
      }
    }
    return predictions;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = ConfigToSave(source_.config, "whisper");
    Json stored = {{"format_version", kFolderFormatVersion}};
    RETURN_IF_ERROR(network_->Save(folder, config));
    RETURN_IF_ERROR(settings_.Save(folder, config, stored));
    config[kSettingsKey] = stored;
    return WriteJson(folder / kConfigFile, config);
  }

 private:
  SpeechCorpusOptions Reading() const {
    SpeechCorpusOptions reading = settings_.options.speech.Reading(task_);
    reading.text_rules = settings_.text_rules;
    reading.min_seconds = 2 * kWhisperFrameSeconds;
    return reading;
  }

  std::unique_ptr<Dataset> MakeDataset(SpeechCorpus corpus, WhisperUse use) const {
    const Split split = use == WhisperUse::kTrain ? Split::kTrain : Split::kEvaluation;
    return MakeWhisperDataset(
        std::move(corpus), settings_, network_->log_mel(),
        {use, ObjectivesOf(split), task_.skip_bad_records, rewards_.IsOnFor(split)});
  }

  absl::Status CheckTextFits(const std::string& text) const {
    const int64_t excess = std::ssize(settings_.Encode(text)) - settings_.MaxTextTokens();
    if (excess <= 0) return absl::OkStatus();
    return BadInput("with its prefix and its end, the text has ",
                    settings_.sizes.max_tokens + excess, " tokens, and Whisper takes ",
                    settings_.sizes.max_tokens);
  }

  // Turns the records' languages into the model's codes. The model's own language replaces them.
  absl::Status SettleLanguages(SpeechCorpus& corpus, Split split, bool warns) const {
    std::map<std::string, absl::StatusOr<std::string>> codes = {{"", ""}};
    for (Utterance& utterance : corpus.utterances) {
      const auto [entry, is_new] = codes.try_emplace(utterance.language);
      absl::StatusOr<std::string>& code = entry->second;
      if (is_new) code = settings_.tokens.LanguageCode(utterance.language);
      if (settings_.language.empty()) {
        if (!code.ok() && split == Split::kTrain)
          return At(corpus.Describe(utterance), code.status());
        if (!code.ok() && warns && is_new) {
          std::cerr << absl::StrCat(
              "warning: ", corpus.Describe(utterance), " is in the language ",
              Quoted(utterance.language),
              ", which the model does not know, so it goes by what it hears\n");
        }
        utterance.language = code.value_or("");
        continue;
      }
      if (warns && is_new && code.ok() && *code != settings_.language &&
          !task_.settings.contains("language")) {
        std::cerr << absl::StrCat("warning: ", corpus.Describe(utterance), " is in the language ",
                                  *code, ", but the model is set to ", settings_.language,
                                  "; --language=detect follows the records\n");
      }
      utterance.language.clear();
    }
    return absl::OkStatus();
  }

  // Lets the model write all that a slice of the training corpus has, and notes its languages.
  absl::Status AdaptTo(const SpeechCorpus& corpus) {
    constexpr size_t kClipsToHear = 8;
    settings_.timestamps = settings_.options.join_clips;
    std::vector<bool> is_used(settings_.sizes.vocab_size);
    for (const Utterance& utterance : corpus.utterances) {
      const Tokens text = settings_.Encode(utterance.text);
      for (const int token : text) is_used[token] = true;
      std::erase(settings_.suppressed_first, text.empty() ? settings_.tokens.end : text[0]);
      if (!trained_languages_.contains(utterance.language))
        trained_languages_[utterance.language] = corpus.Describe(utterance);
    }
    std::erase_if(settings_.suppressed, [&](int64_t token) { return is_used[token]; });
    const size_t size = corpus.utterances.size();
    sample_.resize(std::min(size, kClipsToHear));
    for (size_t i = 0; i < sample_.size(); ++i)
      sample_[i] = corpus.utterances[i * size / sample_.size()].audio;
    if (trained_languages_.size() == 1 || !trained_languages_.contains("")) return absl::OkStatus();
    return BadInput(trained_languages_[""], " has no language, and ",
                    trained_languages_.rbegin()->second,
                    " has one; give each record its own, or all of them one with --language");
  }

  absl::Status DetectLanguage(SharedMap map) {
    const auto hear = [&](int64_t clip) -> absl::StatusOr<Json> {
      const at::NoGradGuard no_grad;
      const absl::StatusOr<std::vector<float>> samples =
          ReadAudio(sample_[clip], kFeatureSampleRate);
      // Training will name a damaged clip.
      if (!samples.ok()) return Json::object();
      return Listen(*network_->Encode(network_->log_mel()(*samples).unsqueeze(0)), 1,
                    settings_.tokens)[0]
          .languages;
    };
    ASSIGN_OR_RETURN(const std::vector<Json> heard, map(std::ssize(sample_), hear));
    Impression all{};
    for (const Json& clip : heard) {
      for (const auto& [code, probability] : clip.items())
        all.languages[code] += probability.get<double>();
    }
    if (all.languages.empty())
      return BadInput("no clip could be read to detect the language; give --language");
    settings_.language = all.BestLanguage();
    // One piece of work runs on one rank, so this is said once.
    return map(1,
               [&](int64_t) {
                 std::cerr << absl::StrCat("note: the model hears the language ",
                                           settings_.language,
                                           " in the training clips; --language sets another\n");
                 return Json();
               })
        .status();
  }

  Objectives ObjectivesOf(Split split) const {
    const double smoothing = split == Split::kTrain ? task_.label_smoothing : 0;
    const auto spell = [this](Tokens tokens) {
      std::erase(tokens, settings_.tokens.end);
      return settings_.text_rules.Apply(
          SingleSpaced(settings_.tokenizer->Decode(settings_.tokens.WithoutTimestamps(tokens))));
    };
    return rewards_.AddTo({{Likelihood({"attention"}, settings_.tokens.end, smoothing)}}, split,
                          spell);
  }

  Target TargetOf(const WhisperBatch::Window& window, const std::string& language) const {
    Target target = window.target;
    const Tokens prefix = settings_.Prefix(language, window.has_timestamps);
    target.tokens.insert(target.tokens.begin(), prefix.begin(), prefix.end());
    return target;
  }

  ModelSource source_;
  TaskOptions task_;
  WhisperSettings settings_;
  RewardTraining rewards_;
  std::unique_ptr<Whisper> network_;
  // It names a training record for each code. The empty code is that of records without a language.
  std::map<std::string, std::string> trained_languages_;
  std::vector<AudioClip> sample_;
};

SettingGroups AllSettings() {
  SettingGroups groups = SettingsOf<WhisperOptions>();
  groups.push_back(SettingsOf<RewardOptions>());
  groups.push_back(SettingsOf<WhisperSettings>());
  return groups;
}

const bool registered = RegisterModelFamily(
    {.model_type = "whisper",
     .hub_files = {"generation_config.json", "tokenizer.json", "tokenizer_config.json",
                   "vocab.json", "merges.txt", "added_tokens.json", "special_tokens_map.json",
                   "normalizer.json"},
     .create = WhisperTask::Create,
     .settings = AllSettings(),
     .defaults = {{"learning_rate", 5e-5},
                  {"warmup_steps", 20},
                  {"clip_norm", 1},
                  {"dropout", 0},
                  {"speeds", "1"},
                  {"frequency_masks", 0},
                  {"time_masks", 0},
                  {"eval_batch_seconds", 120}},
     .has_portable_bits = true,
     .usual_reward = "wer"});

}  // namespace
}  // namespace lockstep
