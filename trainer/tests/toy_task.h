// A task small enough to check on paper, with a tied, a frozen, an unused and a droppable layer.
#pragma once

#include "base/status.h"
#include "models/io/model_folder.h"
#include "models/nn/layers.h"
#include "models/task.h"

namespace lockstep {

struct ToyExample {
  int64_t tokens = 1;
  double token_loss = 1;
  bool uses_branch = true;
  std::optional<int64_t> id;  // Its index unless set.
  std::string reference = "a";
  std::string hypothesis = "a";
};

// Term "token" is scale_weight * token_loss for each token, where the parameter `scale_weight`
// starts at 1. Term "fit" is a small network's squared output for each example.
class ToyTask final : public Task {
 public:
  struct Options {
    std::vector<ToyExample> examples;
    int64_t budget = 1;
    double fit_weight = 0.5;
    double dropout = 0.2;
    double dev_factor = 1;  // Of the term "token" in Predict. Below 0, training makes it worse.
    std::optional<std::filesystem::path> folder;  // With the weights.
  };

  explicit ToyTask(Options options) : options_(std::move(options)) {
    module_.register_parameter("tied_again", tied_);
  }

  torch::nn::Module& module() override { return module_; }
  std::vector<LossTerm> terms(Split) const override {
    return {{"token", 1}, {"fit", options_.fit_weight}};
  }
  std::vector<std::string> metrics() const override { return {"wer"}; }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const std::filesystem::path&, Split,
                                                Slice slice = {}) override {
    return std::make_unique<Examples>(options_, slice);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(std::span<const std::string>) override {
    return Open("", Split::kEvaluation);
  }
  absl::Status Initialize(RandomKey key, SharedMap) override {
    if (options_.folder) return LoadWeights(*options_.folder, ParametersOf(module_));
    InitializeParameters(module_, key);
    return absl::OkStatus();
  }

  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    const auto& examples = dynamic_cast<const Indices&>(batch).examples;
    seen.insert(seen.end(), examples.begin(), examples.end());
    return Forward(examples, Dropout(options_.dropout, key));
  }

  Predictions Predict(const Batch& batch) override {
    const auto& examples = dynamic_cast<const Indices&>(batch).examples;
    Predictions predictions{.losses = Forward(examples, Dropout())};
    predictions.losses[0].sum *= options_.dev_factor;
    for (const int64_t example : examples)
      predictions.texts.push_back(options_.examples[example].hypothesis);
    return predictions;
  }

  absl::Status Save(const std::filesystem::path& folder) override {
    RETURN_IF_ERROR(WriteJson(folder / kConfigFile, {{"model_type", "toy"}}));
    return SaveWeights(folder, ParametersOf(module_));
  }

  std::vector<LossSum> Forward(std::span<const int64_t> examples, Dropout dropout) {
    LossSum token{at::zeros({})};
    LossSum fit{at::zeros({})};
    for (const int64_t index : examples) {
      const ToyExample& example = options_.examples[index];
      token = {token.sum + scale_.sum() * (example.token_loss * example.tokens),
               token.count + example.tokens};
      at::Tensor x = at::arange(kWidth, at::kFloat).mul(index + 1).sin();
      x = dropout(x.matmul(tied_).tanh()).matmul(frozen_);
      if (example.uses_branch) x = x + x.matmul(branch_);
      fit = {fit.sum + x.matmul(tied_).to(at::kFloat).square().sum(), fit.count + 1};
    }
    return {token, fit};
  }

  Options& options() { return options_; }

  // The examples that this rank has trained on.
  std::vector<int64_t> seen;
  // Of all datasets in this process.
  static inline std::atomic<int64_t> loaded_examples = 0;
  static inline std::atomic<int64_t> live_datasets = 0;

 private:
  static constexpr int64_t kWidth = 23;

  struct Indices : Batch {
    std::vector<int64_t> examples;
  };

  class Examples final : public Dataset {
   public:
    Examples(const Options& options, Slice slice) : options_(options), slice_(slice) {
      ++live_datasets;
      for (int64_t i = slice.index; i < std::ssize(options.examples); i += slice.count) {
        lengths_.push_back(options.examples[i].tokens);
        ids_.push_back(absl::StrCat(options.examples[i].id.value_or(i)));
      }
    }
    ~Examples() override { --live_datasets; }

    std::span<const int64_t> lengths() const override { return lengths_; }
    int64_t budget() const override { return options_.budget; }
    const std::string& id(int64_t example) const override { return ids_[example]; }
    std::span<const std::string> references(int64_t example) const override {
      return {&options_.examples[InCorpus(example)].reference, 1};
    }
    uint64_t Checksum() const override { return 0; }
    std::vector<int64_t> Counts(std::span<const int64_t> examples, RandomKey) const override {
      int64_t tokens = 0;
      for (const int64_t example : examples) tokens += lengths_[example];
      return {tokens, std::ssize(examples)};
    }

    absl::StatusOr<std::unique_ptr<Batch>> Load(std::span<const int64_t> examples,
                                                RandomKey) const override {
      auto batch = std::make_unique<Indices>();
      for (const int64_t example : examples) batch->examples.push_back(InCorpus(example));
      loaded_examples += std::ssize(examples);
      return batch;
    }

   private:
    int64_t InCorpus(int64_t example) const { return example * slice_.count + slice_.index; }

    const Options& options_;
    Slice slice_;
    std::vector<int64_t> lengths_;
    std::vector<std::string> ids_;
  };

  at::Tensor Matrix(const char* name, bool trainable = true) {
    return module_.register_parameter(name, torch::empty({kWidth, kWidth}), trainable);
  }

  Options options_;
  torch::nn::Module module_;
  at::Tensor unused_ = Matrix("unused");
  at::Tensor tied_ = Matrix("tied");
  at::Tensor frozen_ = Matrix("frozen", /*trainable=*/false);
  at::Tensor branch_ = Matrix("branch");
  at::Tensor scale_ = module_.register_parameter("scale_weight", torch::empty({1}));
};

// Of several lengths. One alone takes the branch.
inline ToyTask::Options VariedToy(int examples) {
  ToyTask::Options toy{.budget = 8};
  for (int i = 0; i < examples; ++i)
    toy.examples.push_back({.tokens = 1 + i % 7, .token_loss = 0.1 * i, .uses_branch = i == 3});
  return toy;
}

}  // namespace lockstep
