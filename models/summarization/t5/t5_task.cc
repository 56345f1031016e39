// Summarization with T5, by likelihood and by a self-critical reward.

#include <algorithm>

#include "base/status.h"
#include "base/text/text.h"
#include "data/tokenizers/vocabulary_training.h"
#include "models/io/model_folder.h"
#include "models/objectives/likelihood.h"
#include "models/registry.h"
#include "models/summarization/self_critical.h"
#include "models/summarization/summary_dataset.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kModelType = "t5";
constexpr const char* kArchitecture = "T5ForConditionalGeneration";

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

class T5Task final : public Task {
 public:
  static absl::StatusOr<std::unique_ptr<Task>> Create(const ModelSource& source,
                                                      const TaskOptions& options) {
    auto task = std::make_unique<T5Task>();
    task->source_ = source;
    task->options_ = options;
    // First, because it checks the format version.
    ASSIGN_OR_RETURN(task->settings_, SummarySettings::Resolve(source, options.summary.settings));
    const absl::StatusOr<T5Config> config = T5Config::FromJson(source.config);
    ASSIGN_OR_RETURN(task->config_,
                     source.folder ? At((*source.folder / kConfigFile).string(), config) : config);
    task->settings_.generation.start_token = task->config_.decoder_start_token_id;
    task->settings_.generation.end_token = task->config_.eos_token_id;
    task->settings_.generation.temperature = options.summary.temperature;
    if (source.folder) RETURN_IF_ERROR(task->OpenFolder(*source.folder));
    return task;
  }

  torch::nn::Module& module() override { return network_.value(); }

  std::vector<LossTerm> terms(Split split) const override {
    if (!UsesReward(split)) return {{.name = "ml"}};
    std::vector<LossTerm> terms = SelfCriticalTerms(options_.summary.self_critical);
    terms.insert(terms.begin(),
                 {.name = "ml", .weight = 1 - options_.summary.self_critical.weight});
    return terms;
  }

  std::vector<std::string> metrics() const override {
    return {"rouge1", "rouge2", "rougeL", "rougeLsum"};
  }

  Json DecodingSettings() const override { return settings_.Decoding(); }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& path, Split split,
                                                Slice slice) override {
    SummaryCorpusOptions reading{.fields = options_.summary.fields,
                                 .skip_bad_records = options_.skip_bad_records,
                                 .slice = slice};
    CoveringTexts others(/*words=*/false);
    if (!network_) reading.other_text = [&](const std::string& text) { others.Offer(text); };
    if (UsesReward(split))
      reading.check = [&](const Document& document) { return CheckRewardable(document); };
    ASSIGN_OR_RETURN(SummaryCorpus corpus, ReadSummaryCorpus(path, reading));
    if (!network_) {
      CHECK(split == Split::kTrain) << "a preset opens its training split first";
      ASSIGN_OR_RETURN(tokenizer_, At(path.string() + ": vocab_size in --model_options",
                                      T5Tokenizer::Train(TokenizerSample(corpus, others.texts()),
                                                         config_.vocab_size)));
      source_.config["vocab_size"] = config_.vocab_size = tokenizer_->size();
      network_.emplace(config_, options_.recompute_activations);
    }
    return MakeDataset(std::move(corpus), split, slice.already_checked);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    ASSIGN_OR_RETURN(SummaryCorpus corpus,
                     ReadDocuments(files, options_.summary.each_line,
                                   {.fields = options_.summary.fields,
                                    .skip_bad_records = options_.skip_bad_records}));
    return MakeDataset(std::move(corpus), Split::kEvaluation);
  }

  absl::Status Initialize(RandomKey key, SharedMap) override {
    if (!source_.folder) {
      network_->Initialize(key);
      return absl::OkStatus();
    }
    Leniency leniency{
        .own_names = {{"encoder.embed_tokens.weight", "shared.weight"},
                      {"decoder.embed_tokens.weight", "shared.weight"}},
        // The first T5 checkpoints have it, and nothing uses it.
        .unused = {"decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight"}};
    if (config_.tied) leniency.own_names["lm_head.weight"] = "shared.weight";
    return LoadWeights(*source_.folder, ParametersOf(module()), leniency);
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& texts = dynamic_cast<const SummaryBatch&>(batch);
    const SelfCriticalOptions& self_critical = options_.summary.self_critical;
    std::vector<LossSum> sums;
    {
      // With no weight, the likelihood is only logged.
      const at::AutoGradMode gradients(at::GradMode::is_enabled() && self_critical.weight < 1);
      Dropout dropout(options_.dropout, key);
      const at::Tensor logits =
          network_->Logits(network_->Encode(texts.sources, dropout), texts.targets, dropout);
      sums.push_back(LikelihoodLoss(logits, texts.targets, options_.label_smoothing));
    }
    if (UsesReward(Split::kTrain)) {
      std::ranges::move(
          SelfCriticalSums(*network_, *tokenizer_, texts, settings_.generation, self_critical),
          std::back_inserter(sums));
    }
    return sums;
  }

  Predictions Predict(const Batch& batch) override {
    const auto& texts = dynamic_cast<const SummaryBatch&>(batch);
    Dropout none;
    const EncodedSources encoded = network_->Encode(texts.sources, none);
    Predictions predictions{.losses = {LossSum()}};
    if (!texts.targets.empty()) {
      predictions.losses[0] =
          LikelihoodLoss(network_->Logits(encoded, texts.targets, none), texts.targets, 0);
    }
    // Each beam of each source has its own cache and logits, however short the sources are.
    constexpr int64_t kTokensPerBeam = 32;
    const int64_t sources = std::ssize(texts.sources);
    const int64_t at_once = std::max<int64_t>(
        options_.summary.eval_batch_tokens / (kTokensPerBeam * settings_.generation.num_beams), 1);
    for (int64_t first = 0; first < sources; first += at_once) {
      const int64_t count = std::min(at_once, sources - first);
      const EncodedSources part =
          count == sources ? encoded
                           : network_->Encode(std::span(texts.sources).subspan(first, count), none);
      for (const Sequence& summary : Generate(*network_->StartDecoding(part),
                                              std::span(texts.sampling_keys).subspan(first, count)))
        predictions.texts.push_back(tokenizer_->Decode(summary.tokens));
    }
    return predictions;
  }

  absl::Status Save(const fs::path& folder) override {
    Json config = source_.config;
    for (const char* stale : kStaleConfigKeys) config.erase(stale);
    config.update({{"model_type", kModelType},
                   {"architectures", Json::array({kArchitecture})},
                   {"decoder_start_token_id", config_.decoder_start_token_id},
                   {"tie_word_embeddings", config_.tied}});
    settings_.AddTo(config);
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, config));
    RETURN_IF_ERROR(WriteJson(folder / kGenerationConfigFile, settings_.GenerationConfig()));
    RETURN_IF_ERROR(tokenizer_->Save(folder));
    return SaveWeights(folder, ParametersOf(module()));
  }

 private:
  bool UsesReward(Split split) const {
    return split == Split::kTrain && options_.summary.self_critical.weight > 0;
  }

  absl::Status OpenFolder(const fs::path& folder) {
    for (const Json& name : source_.config.value("architectures", Json())) {
      if (name == kArchitecture || name == "T5WithLMHeadModel") continue;
      return BadInput((folder / kConfigFile).string(), ": the architecture ",
                      Printable(name.dump()), " writes no text; a summarizer is a ", kArchitecture);
    }
    ASSIGN_OR_RETURN(const std::set<std::string> names, StoredWeightNames(folder));
    // transformers 5 calls every T5 tied when it saves one.
    if (!config_.scales_output && names.contains("lm_head.weight")) config_.tied = false;
    ASSIGN_OR_RETURN(tokenizer_, T5Tokenizer::Load(folder));
    if (tokenizer_->size() > config_.vocab_size ||
        tokenizer_->end_token() != config_.eos_token_id) {
      return BadInput(folder.string(), ": the tokenizer has ", tokenizer_->size(),
                      " pieces and ends with ", tokenizer_->end_token(), ", but the model has ",
                      config_.vocab_size, " and ends with ", config_.eos_token_id);
    }
    network_.emplace(config_, options_.recompute_activations);
    return absl::OkStatus();
  }

  absl::Status CheckRewardable(const Document& document) const {
    const auto earns = [&](const std::string& text) {
      return options_.summary.self_critical.reward(document.references, text) > 0;
    };
    if (std::ranges::any_of(document.references, earns)) return absl::OkStatus();
    return BadInput(
        "even its own reference earns a reward of 0; for text that is not in a-z, "
        "pass --rouge_tokenizer=unicode");
  }

  absl::StatusOr<std::unique_ptr<Dataset>> MakeDataset(SummaryCorpus corpus, Split split,
                                                       bool already_checked = false) const {
    const auto counts = [terms = terms(split).size(),
                         samples = options_.summary.self_critical.samples](int64_t sources,
                                                                           int64_t target_tokens) {
      std::vector<int64_t> counts(terms, sources * samples);
      counts[0] = target_tokens;
      return counts;
    };
    const SummaryOptions& summary = options_.summary;
    const int64_t tokens =
        split == Split::kTrain ? summary.micro_batch_tokens : summary.eval_batch_tokens;
    return MakeSummaryDataset(std::move(corpus), *tokenizer_, settings_,
                              {split, tokens, counts, already_checked});
  }

  std::vector<Sequence> Generate(StepDecoder& decoder,
                                 std::span<const RandomKey> sampling_keys) const {
    const std::optional<uint64_t>& seed = options_.summary.sampling_seed;
    const int64_t sources = std::ssize(sampling_keys);
    if (!seed && settings_.generation.num_beams > 1)
      return BeamSearch(decoder, sources, settings_.generation);
    std::vector<Draw> draws(sources);
    for (int64_t source = 0; source < sources; ++source) {
      draws[source] = {source,
                       seed ? std::optional(sampling_keys[source].With(*seed)) : std::nullopt};
    }
    return DrawSequences(decoder, draws, settings_.generation);
  }

  ModelSource source_;
  TaskOptions options_;
  T5Config config_;
  SummarySettings settings_;
  std::unique_ptr<T5Tokenizer> tokenizer_;
  std::optional<T5> network_;
};

std::vector<std::string> HubFiles() {
  std::vector<std::string> files(T5Tokenizer::kFiles.begin(), T5Tokenizer::kFiles.end());
  files.emplace_back(kGenerationConfigFile);
  return files;
}

const bool registered = RegisterModelFamily({
    .model_type = kModelType,
    .presets = {{"t5-tiny",
                 {{"vocab_size", 4000},
                  {"d_model", 128},
                  {"d_kv", 32},
                  {"d_ff", 512},
                  {"num_layers", 2},
                  {"num_decoder_layers", 2},
                  {"num_heads", 4},
                  {"feed_forward_proj", "relu"},
                  {"tie_word_embeddings", true}}}},
    .hub_files = HubFiles(),
    .create = T5Task::Create,
    .topics = {kFieldsTopic, kBeamsTopic, kSummariesTopic},
    .demo = "summaries",
});

}  // namespace
}  // namespace lockstep
