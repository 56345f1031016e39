// A task of one's own: restoring the capitals of text. Its corpus has a sentence on each line.
#include <absl/strings/ascii.h>

#include "api/lockstep.h"

DEFINE_double(user_weight_limit, 100, "After each step, every weight is clamped to this size.");

namespace lockstep {
namespace {

struct Lines : Batch {
  std::vector<std::string> texts;
};

struct Sentences final : Dataset {
  std::span<const int64_t> lengths() const override { return bytes; }
  int64_t budget() const override { return 1024; }
  const std::string& id(int64_t i) const override { return ids[i]; }
  std::span<const std::string> references(int64_t i) const override { return {&texts[i], 1}; }
  uint64_t Checksum() const override { return 0; }  // The references say all.

  std::vector<int64_t> Counts(std::span<const int64_t> examples, RandomKey) const override {
    int64_t count = 0;
    for (const int64_t i : examples) count += bytes[i];
    return {count};
  }
  absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                              RandomKey) const override {
    auto lines = std::make_unique<Lines>();
    for (const int64_t i : examples) lines->texts.push_back(texts[i]);
    return lines;
  }

  std::vector<std::string> ids, texts;
  std::vector<int64_t> bytes;
};

struct Truecaser final : Task {
  Truecaser(ModelSource source, double dropout) : source(std::move(source)), dropout(dropout) {}

  torch::nn::Module& module() override { return network; }
  std::vector<LossTerm> terms(Split) const override { return {{"capitals"}}; }
  std::vector<std::string> metrics() const override { return {"exact_match", "cer"}; }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const std::filesystem::path& corpus, Split,
                                                Slice slice) override {
    auto sentences = std::make_unique<Sentences>();
    RETURN_IF_ERROR(ForEachLine(corpus, [&](std::string_view text, int64_t line) {
      if (!slice.Holds(line - 1)) return absl::OkStatus();
      sentences->ids.push_back(std::to_string(line));
      sentences->bytes.push_back(std::ssize(sentences->texts.emplace_back(text)));
      return absl::OkStatus();
    }));
    return sentences;
  }
  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    return files.size() == 1 ? Open(files[0], Split::kEvaluation, {}) : BadInput("give one file");
  }
  absl::Status Initialize(RandomKey key, SharedMap) override {
    if (source.folder) return LoadWeights(*source.folder, ParametersOf(network));
    InitializeParameters(network, key);
    return absl::OkStatus();
  }
  absl::Status Save(const std::filesystem::path& folder) override {
    RETURN_IF_ERROR(WriteJson(folder / "config.json", source.config));
    return SaveWeights(folder, ParametersOf(network));
  }
  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    return Run(batch, Dropout(dropout, key)).losses;
  }
  Predictions Predict(const Batch& batch) override { return Run(batch, Dropout()); }

  // Decides on each byte from the nine lower-case bytes around it.
  Predictions Run(const Batch& batch, Dropout drop) const {
    Predictions result{.losses = {{at::zeros({}, table.options())}}};
    for (const std::string& text : dynamic_cast<const Lines&>(batch).texts) {
      std::string& output = result.texts.emplace_back(absl::AsciiStrToLower(text));
      const auto tensor = [&](const std::string& bytes) {
        return at::tensor(std::vector<uint8_t>(bytes.begin(), bytes.end())).to(table.device());
      };
      const at::Tensor windows = at::pad(tensor(output).to(at::kLong), {4, 4}).unfold(0, 9, 1);
      const at::Tensor logits = head(drop.Relu(hidden(at::embedding(table, windows).flatten(1))));
      const at::Tensor is_capital = (tensor(text) != tensor(output)).to(at::kLong);
      result.losses[0].sum += at::cross_entropy_loss(logits, is_capital, {}, at::Reduction::Sum);
      result.losses[0].count += std::ssize(text);
      const at::Tensor choices = logits.argmax(1).cpu();
      for (const int64_t* choice = choices.const_data_ptr<int64_t>(); char& byte : output)
        byte = *choice++ == 1 ? absl::ascii_toupper(byte) : byte;
    }
    return result;
  }

  ModelSource source;
  double dropout;
  torch::nn::Module network;
  at::Tensor table = network.register_parameter("table", torch::empty({256, 16}));
  Linear& hidden = AddLayer<Linear>(network, "hidden", 9 * 16, 64);
  Linear& head = AddLayer<Linear>(network, "head", 64, 2);
};

struct ClampWeights final : Hook {
  absl::Status AfterStep(const StepResult&, Task& task, Communicator&) override {
    for (const at::Tensor& weights : task.module().parameters())
      weights.detach().clamp_(-FLAGS_user_weight_limit, FLAGS_user_weight_limit);
    return absl::OkStatus();
  }
};

const bool has_model =
    RegisterModelFamily({.model_type = "truecaser",
                         .presets = {{"truecaser", {{"model_type", "truecaser"}}}},
                         .create = [](const ModelSource& source, const TaskOptions& options) {
                           return std::make_unique<Truecaser>(source, options.dropout);
                         }});
const bool has_metric = RegisterMetric({.name = "exact_match", .tally = [](auto wanted, auto text) {
                                          return Tally{text == wanted[0] ? 1.0 : 0.0, 1};
                                        }});
const bool has_hook = RegisterHook(std::make_unique<ClampWeights>());

}  // namespace
}  // namespace lockstep
