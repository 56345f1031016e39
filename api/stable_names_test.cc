// Names every stable name of docs/stability.md, so that none can move or change its type unnoticed.
// Never change a line here to make it compile: a user's program would break too.

#include <absl/strings/str_split.h>
#include <gmock/gmock.h>

#include <regex>

#include "api/models.h"
#include "comm/job.h"

namespace lockstep {
namespace {

using Examples = std::span<const int64_t>;
using Path = std::filesystem::path;
using Status = absl::Status;
template <typename T>
using Or = absl::StatusOr<T>;

// The expression must compile, and convert to the type.
template <typename T>
void Is(const T&) {}

// An override stops compiling if the method's signature changes. Both classes must be complete, so
// a new method needs a default.
struct OwnDataset final : Dataset {
  Examples lengths() const override { return {}; }
  int64_t budget() const override { return 0; }
  LengthUnit unit() const override { return {.name = "", .length = 1}; }
  const std::string& id(int64_t) const override { return text; }
  std::string_view speaker(int64_t) const override { return text; }
  std::span<const std::string> references(int64_t) const override { return {}; }
  uint64_t Checksum() const override { return 0; }
  Json Omissions() const override { return {}; }
  std::vector<int64_t> Counts(Examples, RandomKey) const override { return {}; }
  Or<std::unique_ptr<Batch>> Load(Examples, RandomKey) const override {
    return std::make_unique<Batch>();
  }
  std::vector<Json> Join(std::vector<Json> outputs) const override { return outputs; }

  std::string text;
};

struct OwnTask final : Task {
  torch::nn::Module& module() override { return network; }
  std::vector<LossTerm> terms(Split) const override {
    return {{.name = "", .weight = 1}, LossTerm::Measure("")};
  }
  std::vector<std::string> metrics() const override { return {}; }
  Json DecodingSettings() const override { return {}; }
  Or<std::unique_ptr<Dataset>> Open(const Path&, Split split, Slice slice) override {
    Is<bool>(split == Split::kTrain || split == Split::kEvaluation ||
             slice.Holds(slice.index + slice.count));
    return std::make_unique<OwnDataset>();
  }
  Or<std::unique_ptr<Dataset>> OpenUnlabelled(std::span<const std::string>) override {
    return nullptr;
  }
  Status Initialize(RandomKey, SharedMap map) override {
    return map(1, [](int64_t) -> Or<Json> { return Json(); }).status();
  }
  std::vector<LossSum> Loss(const Batch&, RandomKey) override { return {{.sum = {}, .count = 0}}; }
  Predictions Predict(const Batch&) override { return {.losses = {}, .texts = {}, .details = {}}; }
  Status Save(const Path&) override { return {}; }

  torch::nn::Module network;
};

struct OwnHook final : Hook {
  Status AfterMicroBatch(const MicroBatchResult& result, Task&) override {
    Is<int64_t>(result.position.step + result.position.epoch + result.index +
                std::ssize(result.ids) + std::ssize(result.sums));
    Is<Batch>(result.batch);
    return {};
  }
  Status AfterStep(const StepResult& result, Task&, Communicator&) override {
    Is<double>(result.losses.Total() + result.examples + result.learning_rate +
               result.gradient_norm);
    Is<bool>(result.skipped);
    return {};
  }
};

struct OwnSummarizer final : Summarizer {
  SummarizerTraits traits() const override {
    return {.vocab_size = 4,
            .start_token = 0,
            .end_token = 1,
            .pad_token = 0,
            .first_token = kNoToken,
            .max_positions = 0};
  }
  std::unique_ptr<Conditioned> Encode(std::span<const Tokens>, Dropout) const override {
    return nullptr;
  }
  Status Initialize(const std::optional<Path>& folder, RandomKey key) override {
    return Network::Initialize(folder, key);
  }
  Status Save(const Path& folder, Json& config) override { return Network::Save(folder, config); }
};

struct OwnRecognizer final : Recognizer {
  SpeechFrontEnd FrontEnd() const override {
    return {
        .min_samples = 1,
        .frame_samples = 1,
        .output_frames = [](int64_t samples) { return samples; },
        .features = [](std::span<const float>, std::optional<RandomKey>) { return at::Tensor(); }};
  }
  bool has_decoder() const override { return false; }
  void Build(const Tokenizer& tokenizer) override { Is<int>(tokenizer.size() + tokenizer.blank()); }
  EncodedSpeech Encode(const at::Tensor&, Examples, std::optional<RandomKey>) const override {
    return {.logits = {}, .decoder = nullptr};
  }
};

// The functions from here to the test are compiled, and never run.

[[maybe_unused]] void Registrations() {
  const auto create = [](const ModelSource& source, const TaskOptions& options) {
    Is<Json>(source.config);
    Is<std::optional<Path>>(source.folder);
    Is<std::string>(options.model);
    Is<double>(options.dropout + options.label_smoothing);
    Is<bool>(options.recompute_activations && options.skip_bad_records);
    return std::make_unique<OwnTask>();
  };
  Is<bool>(RegisterModelFamily(
      ModelFamily{.model_type = "", .presets = {}, .hub_files = {}, .create = create}));
  Is<bool>(
      RegisterMetric(CustomMetric{.name = "",
                                  .tally = [](auto, auto) { return Tally{.sum = 0, .count = 1}; },
                                  .lower_is_better = false}));
  Is<bool>(RegisterReward(CustomReward{.name = "", .value = [](const RewardInput& input) {
                                         Is<std::string_view>(input.source);
                                         Is<std::span<const std::string>>(input.references);
                                         Is<std::string_view>(input.output);
                                         return 0.0;
                                       }}));
  Is<bool>(RegisterHook(std::make_unique<OwnHook>()));
  const auto summarizer = [](const ModelSource&, const TaskOptions&) {
    return std::make_unique<OwnSummarizer>();
  };
  const auto recognizer = [](const ModelSource&, const TaskOptions&) {
    return std::make_unique<OwnRecognizer>();
  };
  Is<bool>(RegisterSummarizer(NetworkFamily<Summarizer>{
      .model_type = "", .presets = {}, .create = summarizer, .defaults = {}}));
  Is<bool>(RegisterRecognizer({.model_type = "", .create = recognizer}));
}

[[maybe_unused]] void Layers(torch::nn::Module& module, const at::Tensor& x, RandomKey key) {
  Is<at::Tensor>(AddLayer<Linear>(module, "", 1, 1)(x) + LayerNorm(1, 1e-5)(x));
  Is<at::Tensor>(WeightAndBias({1}).weight + Linear(1, 1).bias);
  InitializeParameters(module, key);
  Dropout dropout(0.1, key);
  Is<at::Tensor>(dropout(x) + dropout.Add(x, x, 1) + dropout.Relu(x) + Dropout().Silu(x));
  Is<at::Tensor>(
      RunBlock(true, x, dropout, [](const at::Tensor& input, Dropout&) { return input; }));
}

[[maybe_unused]] void Transformers(torch::nn::Module& module, const at::Tensor& x,
                                   Dropout dropout) {
  const Embedding words(1, 1);
  PackedTokens packed(std::span<const Tokens>(), x.device());
  Places& places = packed.places = Places::Of(Examples(), x.device());
  Is<at::Tensor>(words(words.Lookup(packed.tokens)) + places.Pad(places.Pack(x)) +
                 places.Positions() + places.Waves(2));
  places.Rotate(1, 2);
  Is<bool>(Activation::kRelu != Activation::kGeluTanh);
  const Transformer stack = AddTransformer(module, TransformerShape{.blocks = 1,
                                                                    .width = 1,
                                                                    .heads = 1,
                                                                    .feed_forward_width = 1,
                                                                    .key_heads = 1,
                                                                    .decodes = true,
                                                                    .norms_first = true,
                                                                    .activation = Activation::kGelu,
                                                                    .drops_attention = true,
                                                                    .drops_activations = true,
                                                                    .recompute = false});
  const Decoder decoder{.stack = stack,
                        .start_token = 0,
                        .embed = [](const at::Tensor& tokens, Places&) { return tokens; },
                        .output = [](const at::Tensor& states, Dropout&) { return states; }};
  Is<std::unique_ptr<Conditioned>>(decoder.Given(stack(x, places, dropout), places, dropout));
}

[[maybe_unused]] Status Files(const Path& path, const torch::nn::Module& module) {
  const NamedTensors weights = ParametersOf(module);
  RETURN_IF_ERROR(SaveWeights(path, weights));
  RETURN_IF_ERROR(LoadWeights(path, weights));
  RETURN_IF_ERROR(ForEachLine(path, [](std::string_view, int64_t) { return Status(); }));
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  RETURN_IF_ERROR(WriteFile(path, text));
  ASSIGN_OR_RETURN(const Json json, At("", ReadJsonObject(path)));
  RETURN_IF_ERROR(WriteJson(path, json));
  Is<Or<std::string>>(StringField(json, ""));
  Is<Or<int64_t>>(IntegerField(json, "", 0, 1));
  Is<Or<double>>(NumberField(json, "", 0, 1));
  RETURN_IF_ERROR(CheckFormatVersion(json, 1));
  const RandomKey key = RandomKey(0).With(1).With("name").WithAll({});
  return At("", BadInput("", key.bits(), key.Uniform(), key.Below(2)));
}

[[maybe_unused]] Status Collectives() {
  const JobOptions options{
      .nproc = 0, .threads = 1, .device = "", .backend = "", .timeout = std::chrono::seconds(1)};
  const Workload workload{
      .useful_ranks = 1, .memory_bytes_per_rank = 0, .buffer_bytes_per_rank = 0, .identity = {}};
  return RunJob(options, workload, [](Communicator& ranks) {
    using enum CollectiveKind;
    NoteProgress();
    Is<std::string_view>(ranks.backend());
    Is<at::Device>(ranks.device());
    Is<std::array<CollectiveKind, 5>>(
        {kReduceScatter, kAllGather, kBroadcast, kBarrier, kAllToAll});
    const at::Tensor x = ranks.Allocate(ranks.size() + ranks.rank(), at::kLong);
    const Deadline deadline = kNoDeadline;
    const std::unique_ptr<Collective> sum =
        ranks.Start(Operation{.kind = kAllReduce, .combine = Combine::kSum, .root = 0}, x);
    RETURN_IF_ERROR(sum->WaitUntil(deadline));
    RETURN_IF_ERROR(ranks.StartAllReduce(x, Combine::kMin)->Wait());
    RETURN_IF_ERROR(ranks.StartReduceScatter(x, Combine::kMax)->Wait());
    RETURN_IF_ERROR(ranks.StartAllGather(x)->Wait());
    RETURN_IF_ERROR(ranks.StartAllToAll(x)->Wait());
    RETURN_IF_ERROR(ranks.StartBroadcast(x, 0)->Wait());
    RETURN_IF_ERROR(ranks.StartBarrier()->Wait());
    ranks.Abort();
    return ranks.AllGatherBytes("").status();
  });
}

std::set<std::string> Matches(const std::string& text, const char* pattern) {
  const std::regex expression(pattern);
  return {std::sregex_token_iterator(text.begin(), text.end(), expression, 1), {}};
}

TEST(StableNames, TheManualListsNoneThatThisFileLacks) {
  const std::vector<std::string> sections =
      absl::StrSplit(ReadFile("docs/stability.md").value(), "\n## C++\n");
  const std::set<std::string> used =
      Matches(ReadFile("api/stable_names_test.cc").value(), R"((\w+))");
  // Labels, headers and Bazel's macros are no C++ names, and the manual lists the others as
  // exceptions.
  const std::set<std::string> others = {"lockstep_programs", "lockstep_repositories", "text_rules",
                                        "Within", "SaveForResume"};
  const std::set<std::string> listed = Matches(sections.at(1), R"([`:](\w+)(?:`|::|\.Total))");
  EXPECT_GT(listed.size(), 90);
  for (const std::string& name : listed)
    EXPECT_TRUE(used.contains(name) || others.contains(name)) << name;
}

}  // namespace
}  // namespace lockstep
