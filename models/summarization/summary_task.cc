// Summarization by likelihood and by a reward, for any family of summarizers.

#include <algorithm>

#include "base/text/text.h"
#include "data/tokenizers/pretrained.h"
#include "data/tokenizers/vocabulary_training.h"
#include "models/objectives/likelihood.h"
#include "models/objectives/reward_training.h"
#include "models/summarization/summarizer.h"
#include "models/summarization/summary_dataset.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// Spread evenly over the corpus, and no more than SentencePiece gets through in a minute or so.
std::vector<std::string> TokenizerSample(const SummaryCorpus& corpus,
                                         std::vector<std::string> texts) {
  constexpr size_t kMaxBytes = 20 << 20;
  size_t bytes = 0;
  for (const Document& document : corpus.documents) bytes += document.source.size();
  for (size_t i = 0; i < corpus.documents.size(); i += bytes / kMaxBytes + 1) {
    texts.push_back(corpus.documents[i].source);
    std::ranges::copy(corpus.documents[i].references, std::back_inserter(texts));
  }
  return texts;
}

class SummaryTask final : public Task {
 public:
  SummaryTask(NetworkFamily<Summarizer> family, ModelSource source, TaskOptions options)
      : family_(std::move(family)), source_(std::move(source)), task_(std::move(options)) {}

  absl::Status Configure() {
    RETURN_IF_ERROR(ReadOptions());
    // A newer format may have a config that this release cannot read.
    RETURN_IF_ERROR(StoredSettings(source_).status());
    ASSIGN_OR_RETURN(network_, family_.create(source_, task_));
    ASSIGN_OR_RETURN(settings_,
                     SummarySettings::Resolve(source_, network_->traits(), task_.settings));
    settings_.generation.temperature = options_.temperature;
    return source_.folder ? Use(LoadTokenizer(*source_.folder)) : absl::OkStatus();
  }

  torch::nn::Module& module() override { return *network_; }
  std::vector<LossTerm> terms(Split split) const override { return ObjectivesOf(split).terms(); }
  std::vector<std::string> metrics() const override {
    return {kRougeTypes.begin(), kRougeTypes.end()};
  }
  Json DecodingSettings() const override { return settings_.Decoding(); }
  StartingWeights* starting_weights() override { return rewards_.starting_weights(); }
  const Reward* reward() const override { return rewards_.reward(); }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& path, Split split,
                                                Slice slice) override {
    SummaryCorpusOptions reading{
        .fields = options_.fields, .skip_bad_records = task_.skip_bad_records, .slice = slice};
    CoveringTexts others(/*words=*/false);
    const bool grows = split == Split::kTrain && std::exchange(task_.grow_vocabulary, false);
    if (!tokenizer_ || grows)
      reading.other_text = [&](const std::string& text) { others.Offer(text); };
    if (rewards_.IsOnFor(split))
      reading.check = [&](const Document& document) { return CheckRewardable(document); };
    ASSIGN_OR_RETURN(SummaryCorpus corpus, ReadSummaryCorpus(path, reading));
    if (rewards_.IsOnFor(split) && !corpus.documents.empty())
      RETURN_IF_ERROR(rewards_.Try(corpus.documents[0].source, corpus.documents[0].references));
    if (!tokenizer_) {
      CHECK(split == Split::kTrain) << "a preset opens its training split first";
      RETURN_IF_ERROR(Use(At(
          path.string() + ": vocab_size in --model_options",
          TrainTokenizer(TokenizerSample(corpus, others.texts()), settings_.traits.vocab_size))));
      source_.config["vocab_size"] = tokenizer_->size();
      ASSIGN_OR_RETURN(network_, family_.create(source_, task_));
    }
    if (grows) RETURN_IF_ERROR(Grow(corpus, others));
    return MakeDataset(std::move(corpus), split, slice.already_checked);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    ASSIGN_OR_RETURN(
        SummaryCorpus corpus,
        ReadDocuments(files, options_.each_line,
                      {.fields = options_.fields, .skip_bad_records = task_.skip_bad_records}));
    return MakeDataset(std::move(corpus), Split::kEvaluation);
  }

  absl::Status Initialize(RandomKey key, SharedMap) override {
    RETURN_IF_ERROR(network_->Initialize(source_.folder, key));
    if (first_new_token_) network_->InitializeNewTokens(*first_new_token_, tokenizer_->size(), key);
    return absl::OkStatus();
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& texts = dynamic_cast<const SummaryBatch&>(batch);
    const ForwardPass pass{
        .decoder = [&] { return network_->Encode(texts.sources, Dropout(task_.dropout, key)); },
        .policy = [&] { return PolicyFor(texts.sources); }};
    return ObjectivesOf(Split::kTrain).Sums(pass, texts.targets);
  }

  Predictions Predict(const Batch& batch) override {
    const auto& texts = dynamic_cast<const SummaryBatch&>(batch);
    std::shared_ptr<const Conditioned> whole = network_->Encode(texts.sources, Dropout());
    const std::span<const Target> targets = texts.targets;
    Predictions predictions{
        .losses = ObjectivesOf(Split::kEvaluation)
                      .Sums({.decoder = [&] { return whole; }},
                            targets.first(targets[0].references.empty() ? 0 : targets.size()))};
    // Each beam of each source has its own cache and logits, however short the sources are.
    constexpr int64_t kTokensPerBeam = 32;
    const size_t at_once = std::max<size_t>(
        options_.eval_batch_tokens / (kTokensPerBeam * settings_.generation.num_beams), 1);
    for (size_t first = 0; first < targets.size(); first += at_once) {
      const size_t count = std::min(at_once, targets.size() - first);
      const std::shared_ptr<const Conditioned> part =
          count == targets.size()
              ? whole
              : network_->Encode(std::span(texts.sources).subspan(first, count), Dropout());
      for (const Sequence& summary :
           Generate(*part->StartDecoding(), targets.subspan(first, count)))
        predictions.texts.push_back(tokenizer_->Decode(summary.tokens));
    }
    return predictions;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = ConfigToSave(source_.config, family_.model_type);
    RETURN_IF_ERROR(network_->Save(folder, config));
    settings_.AddTo(config);
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    RETURN_IF_ERROR(WriteJson(folder / kGenerationConfigFile, settings_.GenerationConfig()));
    return tokenizer_->Save(folder);
  }

 private:
  absl::Status ReadOptions() {
    RETURN_IF_ERROR(SetFromFlags(options_.Settings(), task_.settings));
    if (!options_.sample && (options_.seed != 0 || options_.temperature != 1))
      return BadInput("--seed and --temperature need --sample");
    if (task_.grow_vocabulary && task_.lora.rank > 0)
      return BadInput("--grow_vocabulary has to train the embedding, which --lora_rank freezes");
    return rewards_.Configure(task_);
  }

  absl::Status Use(TokenizerOr tokenizer) {
    ASSIGN_OR_RETURN(tokenizer_, std::move(tokenizer));
    return At(source_.folder.value_or(task_.model).string(), settings_.Adopt(*tokenizer_));
  }

  absl::Status Grow(const SummaryCorpus& corpus, CoveringTexts texts) {
    texts.Offer(settings_.prefix);
    for (const Document& document : corpus.documents) {
      texts.Offer(document.source);
      for (const std::string& reference : document.references) texts.Offer(reference);
    }
    const std::vector<std::string> added = MissingPieces(*tokenizer_, texts.texts());
    NoteAddedCharacters(added);
    if (added.empty()) return absl::OkStatus();
    first_new_token_ = tokenizer_->size();
    ASSIGN_OR_RETURN(tokenizer_, LoadGrownTokenizer(source_.folder.value(), added));
    // T5's embedding has a few spare rows, which the first new tokens take.
    int64_t& rows = settings_.traits.vocab_size;
    source_.config["vocab_size"] = rows = std::max<int64_t>(rows, tokenizer_->size());
    ASSIGN_OR_RETURN(network_, family_.create(source_, task_));
    network_->NoteGrownVocabulary();
    return absl::OkStatus();
  }

  Objectives ObjectivesOf(Split split) const {
    const double smoothing = split == Split::kTrain ? task_.label_smoothing : 0;
    return rewards_.AddTo({{Likelihood({"ml"}, settings_.traits.end_token, smoothing)}}, split,
                          [this](const Tokens& tokens) { return tokenizer_->Decode(tokens); });
  }

  Policy PolicyFor(std::span<const Tokens> sources) const {
    GenerationOptions generation = settings_.generation;
    generation.temperature = rewards_.options().temperature;
    return DecoderPolicy(network_->Encode(sources, Dropout()), std::ssize(sources), generation);
  }

  absl::Status CheckRewardable(const Document& document) const {
    if (rewards_.reward()->CanBeEarned(document.references)) return absl::OkStatus();
    return BadInput(
        "even its own reference earns a reward of 0; for text that is not in a-z, pass "
        "--rouge_tokenizer=unicode");
  }

  absl::StatusOr<std::unique_ptr<Dataset>> MakeDataset(SummaryCorpus corpus, Split split,
                                                       bool already_checked = false) const {
    const int64_t tokens =
        split == Split::kTrain ? options_.micro_batch_tokens : options_.eval_batch_tokens;
    return MakeSummaryDataset(
        std::move(corpus), *tokenizer_, settings_,
        {split, tokens, ObjectivesOf(split), already_checked,
         split != Split::kTrain || (reward() != nullptr && reward()->reads_sources())});
  }

  std::vector<Sequence> Generate(StepDecoder& decoder, std::span<const Target> targets) const {
    if (!options_.sample && settings_.generation.num_beams > 1)
      return BeamSearch(decoder, std::ssize(targets), settings_.generation);
    std::vector<Draw> draws(targets.size());
    for (int64_t source = 0; source < std::ssize(draws); ++source) {
      draws[source].source = source;
      if (options_.sample) draws[source].key = targets[source].key.With(options_.seed);
    }
    return DrawSequences(decoder, draws, settings_.generation);
  }

  NetworkFamily<Summarizer> family_;
  ModelSource source_;
  TaskOptions task_;
  SummaryOptions options_;
  SummarySettings settings_;
  RewardTraining rewards_;
  std::unique_ptr<Summarizer> network_;
  std::unique_ptr<Tokenizer> tokenizer_;  // A preset has none until its training split is opened.
  std::optional<int64_t> first_new_token_;
};

}  // namespace

bool RegisterSummarizer(NetworkFamily<Summarizer> family) {
  // A family adds the files from which its tokenizer is read if there is no tokenizer.json.
  family.hub_files.insert(family.hub_files.end(), {"tokenizer.json", "tokenizer_config.json",
                                                   "special_tokens_map.json", "added_tokens.json"});
  family.hub_files.emplace_back(kGenerationConfigFile);
  SettingGroups settings = SettingsOf<SummaryOptions>();
  settings.push_back(SettingsOf<RewardOptions>());
  settings.push_back(SettingsOf<SummarySettings>());
  std::ranges::move(family.settings, std::back_inserter(settings));
  const auto create = [family](
                          const ModelSource& source,
                          const TaskOptions& options) -> absl::StatusOr<std::unique_ptr<Task>> {
    auto task = std::make_unique<SummaryTask>(family, source, options);
    RETURN_IF_ERROR(task->Configure());
    return task;
  };
  return RegisterModelFamily({family.model_type, family.presets, family.hub_files, create, settings,
                              family.defaults, /*demo=*/"summaries", /*takes_new_vocabulary=*/false,
                              family.whole_modules, family.has_portable_bits,
                              /*usual_reward=*/"rougeL", /*can_grow_vocabulary=*/true});
}

}  // namespace lockstep
