// Speech recognition by CTC, alone or beside an attention decoder, for any family of recognizers.

#include <numeric>

#include "base/text/text.h"
#include "data/corpora/recordings.h"
#include "data/features/filter_bank.h"
#include "data/tokenizers/vocabulary_training.h"
#include "kernels/runtime/transfer.h"
#include "models/asr/recognizer.h"
#include "models/asr/speech_policy.h"
#include "models/asr/transcribe.h"
#include "models/objectives/ctc.h"
#include "models/objectives/likelihood.h"
#include "models/objectives/reward_training.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Returns clips that are spread evenly over the corpus.
std::vector<AudioClip> SampleOf(const SpeechCorpus& corpus) {
  constexpr size_t kMaxClips = 5000;
  const size_t size = corpus.utterances.size();
  std::vector<AudioClip> clips(std::min(size, kMaxClips));
  for (size_t i = 0; i < clips.size(); ++i)
    clips[i] = corpus.utterances[i * size / clips.size()].audio;
  return clips;
}

// A model that can write one letter case alone is trained and scored in that case.
void AddCaseRule(const Tokenizer& tokenizer, TextRules& rules) {
  if (rules.lower || rules.upper) return;
  Tokens tokens(tokenizer.size());
  std::iota(tokens.begin(), tokens.end(), 0);
  const std::string all = Composed(tokenizer.Decode(tokens));
  const bool has_lower = TextRules{.upper = true, .simple_case = true}.Apply(all) != all;
  const bool has_upper = TextRules{.lower = true, .simple_case = true}.Apply(all) != all;
  rules.lower = has_lower && !has_upper;
  rules.upper = has_upper && !has_lower;
}

class SpeechTask final : public Task {
 public:
  SpeechTask(ModelSource source, TaskOptions options)
      : source_(std::move(source)), task_(std::move(options)) {}

  absl::Status Configure(const NetworkFamily<Recognizer>& family) {
    model_type_ = family.model_type;
    RETURN_IF_ERROR(SetFromFlags(options_.Settings(), task_.settings));
    ASSIGN_OR_RETURN(const Json stored, StoredSettings(source_));
    ASSIGN_OR_RETURN(network_, family.create(source_, task_));
    RETURN_IF_ERROR(ReadSettings(network_->has_flat_config() ? source_.config : stored));
    RETURN_IF_ERROR(rewards_.Configure(
        task_,
        {.rules = settings_.text_rules, .score_rules = score_rules(), .is_of_speech = true}));
    if (!source_.folder || task_.new_vocabulary) return absl::OkStatus();
    TokenizerOr stored_tokenizer = network_->ReadTokenizer(*source_.folder, {});
    if (!task_.grow_vocabulary) return Build(std::move(stored_tokenizer));
    ASSIGN_OR_RETURN(tokenizer_to_grow_, std::move(stored_tokenizer));
    AddCaseRule(*tokenizer_to_grow_, settings_.text_rules);
    return absl::OkStatus();
  }

  torch::nn::Module& module() override { return *network_; }
  std::vector<LossTerm> terms(Split split) const override { return ObjectivesOf(split).terms(); }
  std::vector<std::string> metrics() const override { return {"wer", "cer"}; }
  std::optional<TextRules> text_rules() const override { return settings_.text_rules; }
  TextRules score_rules() const override { return settings_.score_rules.value_or(TextRules()); }
  Json DecodingSettings() const override { return settings_.Decoding(); }
  StartingWeights* starting_weights() override { return rewards_.starting_weights(); }
  const Reward* reward() const override { return rewards_.reward(); }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& path, Split split,
                                                Slice slice) override {
    SpeechCorpusOptions reading = Reading();
    reading.slice = slice;
    CoveringTexts others(/*words=*/options_.vocabulary.units == VocabularyUnits::kWord);
    if (!tokenizer_) {
      CHECK(split == Split::kTrain) << "a new vocabulary needs the training split first";
      reading.other_text = [&](const std::string& text) { others.Offer(text); };
    } else if (split == Split::kTrain && task_.skip_bad_records && !tokenizer_->has_pieces()) {
      reading.check_text = [&](const std::string& text) {
        if (CountUnknowns(*tokenizer_, text) == 0) return absl::OkStatus();
        return BadInput("the vocabulary lacks ", QuotedList(UnknownUnits(*tokenizer_, text)));
      };
    }
    ASSIGN_OR_RETURN(SpeechCorpus corpus, ReadSpeechCorpus(path, reading));
    if (!tokenizer_) {
      std::vector<std::string> texts = others.texts();
      std::ranges::transform(corpus.utterances, std::back_inserter(texts), &Utterance::text);
      RETURN_IF_ERROR(At(path.string(), Build(TokenizerFor(texts))));
      sample_ = SampleOf(corpus);
      // The vocabulary may have added a rule.
      for (Utterance& utterance : corpus.utterances)
        utterance.text = settings_.text_rules.Apply(utterance.text);
    }
    if (rewards_.IsOnFor(split) && !corpus.utterances.empty())
      RETURN_IF_ERROR(rewards_.Try(corpus.utterances[0].id, {&corpus.utterances[0].text, 1}));
    return MakeSpeechDataset(std::move(corpus), Model(split), options_, split,
                             slice.already_checked);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    ASSIGN_OR_RETURN(const SpeechCorpus recordings, ListRecordings(files, Reading()));
    for (const Utterance& recording : recordings.utterances) {
      if (settings_.ctc_weight > 0 || recording.audio.seconds() <= options_.window_seconds)
        continue;
      return BadInput(recording.id,
                      " is longer than --window_seconds, and a model that was trained without CTC "
                      "has no word times by which to join windows");
    }
    return MakeWindowedDataset(recordings, Model(Split::kEvaluation), options_);
  }

  absl::Status Initialize(RandomKey key, SharedMap map) override {
    RETURN_IF_ERROR(network_->Initialize(source_.folder, key));
    return source_.folder ? absl::OkStatus() : network_->Measure(sample_, map);
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
    std::vector<LossSum> sums = Sums(speech, Encode(speech, key), Split::kTrain);
    // All ranks have counted a lost clip before any read it, so it stays in the count and adds 0.
    for (size_t term = 0; term < sums.size() && !speech.lost.empty(); ++term) {
      sums[term].count += speech.lost_counts[term];
      if (!sums[term].sum.defined()) sums[term].sum = at::zeros({}, first_weight_.options());
    }
    return sums;
  }

  Predictions Predict(const Batch& batch) override {
    const auto& speech = dynamic_cast<const SpeechBatch&>(batch);
    const EncodedSpeech encoded = Encode(speech, std::nullopt);
    Predictions predictions;
    if (!speech.targets.empty())
      predictions =
          Transcribe(speech, encoded, Model(Split::kEvaluation), settings_, options_.nbest);
    predictions.losses = Sums(speech, encoded, Split::kEvaluation);
    predictions.lost = speech.lost;
    for (const int64_t place : speech.lost) {
      predictions.texts.emplace(predictions.texts.begin() + place);
      predictions.details.insert(predictions.details.begin() + place, Json::object());
    }
    return predictions;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = ConfigToSave(source_.config, model_type_);
    RETURN_IF_ERROR(network_->Save(folder, config));
    if (!network_->has_flat_config())
      config[kSettingsKey] = {{"format_version", kFolderFormatVersion}};
    (network_->has_flat_config() ? config : config[kSettingsKey]).update(settings_to_store_);
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    return tokenizer_->Save(folder);
  }

 private:
  absl::Status ReadSettings(const Json& stored) {
    const std::string path = source_.ConfigPath();
    settings_ = {.has_decoder = network_->has_decoder()};
    RETURN_IF_ERROR(At(path, SetFromKeys(settings_.Settings().settings, stored)));
    RETURN_IF_ERROR(At(path, settings_.Settle(stored)));
    RETURN_IF_ERROR(SetFromFlags({settings_.Settings()}, task_.settings));
    RETURN_IF_ERROR(At("the flags", settings_.Settle(task_.settings)));
    settings_to_store_ = settings_.ToJson();
    // A stored vocabulary keeps the case mapping with which it was built.
    ASSIGN_OR_RETURN(
        const bool is_full,
        At(path, BooleanField(stored, "full_case_mapping", !HasField(stored, "normalize_text"))));
    settings_.text_rules.simple_case = !is_full && !task_.new_vocabulary;
    if (!settings_.text_rules.simple_case) settings_to_store_["full_case_mapping"] = true;
    if (options_.nbest <= (settings_.search == Search::kCtcGreedy ? 1 : settings_.num_beams))
      return absl::OkStatus();
    return BadInput("--nbest=", options_.nbest,
                    " needs a --num_beams of as many; the settings are ",
                    settings_.Decoding().dump());
  }

  TokenizerOr TokenizerFor(const std::vector<std::string>& texts) {
    if (!tokenizer_to_grow_) return network_->MakeTokenizer(options_.vocabulary, texts);
    const std::vector<std::string> added = UnknownCharacters(*tokenizer_to_grow_, texts);
    NoteAddedCharacters(added);
    network_->NoteGrownVocabulary();
    return network_->ReadTokenizer(source_.folder.value(), added);
  }

  absl::Status Build(TokenizerOr tokenizer) {
    ASSIGN_OR_RETURN(tokenizer_, std::move(tokenizer));
    AddCaseRule(*tokenizer_, settings_.text_rules);
    network_->Build(*tokenizer_);
    first_weight_ = network_->parameters().at(0);
    return absl::OkStatus();
  }

  Objectives ObjectivesOf(Split split) const {
    return rewards_.AddTo(LikelihoodsOf(split), split, [this](Tokens tokens) {
      std::erase(tokens, tokenizer_->blank());
      return settings_.text_rules.Apply(tokenizer_->Decode(tokens));
    });
  }

  Objectives LikelihoodsOf(Split split) const {
    const int blank = tokenizer_->blank();
    if (!settings_.has_decoder) return {{Ctc(1, blank)}};
    const double smoothing = split == Split::kTrain ? task_.label_smoothing : 0;
    return {{Ctc(settings_.ctc_weight, blank),
             Likelihood({"attention", 1 - settings_.ctc_weight}, blank, smoothing,
                        settings_.attention_per_utterance)}};
  }

  SpeechModel Model(Split split) const {
    return {network_->FrontEnd(), *tokenizer_, settings_.text_rules, ObjectivesOf(split),
            task_.skip_bad_records};
  }

  SpeechCorpusOptions Reading() const {
    SpeechCorpusOptions reading = options_.Reading(task_);
    reading.text_rules = settings_.text_rules;
    reading.min_seconds =
        static_cast<double>(network_->FrontEnd().min_samples) / kFeatureSampleRate;
    return reading;
  }

  // The result is empty if every clip of the batch was lost.
  EncodedSpeech Encode(const SpeechBatch& batch, std::optional<RandomKey> key) const {
    if (batch.targets.empty()) return {};
    return network_->Encode(kernels::ToDevice(batch.features, first_weight_.device()),
                            batch.lengths, key);
  }

  std::vector<LossSum> Sums(const SpeechBatch& batch, const EncodedSpeech& encoded,
                            Split split) const {
    const auto policy = [&] {
      return SpeechPolicy(Encode(batch, std::nullopt), batch.targets, tokenizer_->blank(),
                          settings_, rewards_.options());
    };
    return ObjectivesOf(split).Sums({encoded.logits, [&] { return encoded.decoder; }, policy},
                                    batch.targets);
  }

  ModelSource source_;
  TaskOptions task_;
  std::string model_type_;
  SpeechOptions options_;
  SpeechSettings settings_;
  RewardTraining rewards_;
  Json settings_to_store_;  // They lack the letter case that a vocabulary implies.
  std::unique_ptr<Recognizer> network_;
  std::unique_ptr<Tokenizer> tokenizer_;  // A new one is made when the training split is opened.
  std::unique_ptr<Tokenizer> tokenizer_to_grow_;
  at::Tensor first_weight_;  // It tells the network's device.
  std::vector<AudioClip> sample_;
};

}  // namespace

bool RegisterRecognizer(NetworkFamily<Recognizer> family) {
  if (family.hub_files.empty()) family.hub_files = {kCharactersFile, kPiecesFile};
  SettingGroups settings = SettingsOf<SpeechOptions>();
  settings.push_back(SettingsOf<RewardOptions>());
  settings.push_back(SettingsOf<SpeechSettings>());
  std::ranges::move(family.settings, std::back_inserter(settings));
  const auto create = [family](
                          const ModelSource& source,
                          const TaskOptions& options) -> absl::StatusOr<std::unique_ptr<Task>> {
    auto task = std::make_unique<SpeechTask>(source, options);
    RETURN_IF_ERROR(task->Configure(family));
    return task;
  };
  return RegisterModelFamily({family.model_type, family.presets, family.hub_files, create, settings,
                              family.defaults, /*demo=*/"speech", /*takes_new_vocabulary=*/true,
                              family.whole_modules, family.has_portable_bits,
                              /*usual_reward=*/"wer", /*can_grow_vocabulary=*/true});
}

}  // namespace lockstep
