#include "models/lora/adapted_task.h"

#include <absl/cleanup/cleanup.h>

#include <ranges>

#include "base/file.h"
#include "kernels/runtime/lazy_tensor.h"
#include "models/io/model_folder.h"
#include "models/io/placeholder.h"
#include "models/lora/attachment.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

class AdaptedTask final : public Task {
 public:
  AdaptedTask(std::unique_ptr<Task> task, Adaptation adaptation)
      : task_(std::move(task)), given_(std::move(adaptation)), adapter_(given_.adapter) {}

  absl::Status AttachAdapter() {
    const LoraOptions& options = given_.options;
    if (given_.adapter_folder.empty()) {
      adapter_.rank = options.rank;
      adapter_.alpha = options.alpha > 0 ? options.alpha : 2.0 * options.rank;
      ASSIGN_OR_RETURN(selection_, Selection::ByFlags(module(), options, given_.whole_modules));
    } else {
      ASSIGN_OR_RETURN(selection_,
                       At(given_.adapter_folder, Selection::ByTensors(module(), adapter_)));
      RETURN_IF_ERROR(CheckFlagsAgree());
    }
    if (options.dropout > 0) adapter_.dropout = options.dropout;
    Attach(module(), selection_, adapter_);
    return absl::OkStatus();
  }

  torch::nn::Module& module() override { return task_->module(); }
  std::vector<LossTerm> terms(Split split) const override { return task_->terms(split); }
  std::vector<std::string> metrics() const override { return task_->metrics(); }
  std::optional<TextRules> text_rules() const override { return task_->text_rules(); }
  TextRules score_rules() const override { return task_->score_rules(); }
  Json DecodingSettings() const override { return task_->DecodingSettings(); }
  StartingWeights* starting_weights() override { return task_->starting_weights(); }
  const Reward* reward() const override { return task_->reward(); }
  std::vector<LossSum> Loss(const Batch& batch, RandomKey key) override {
    return task_->Loss(batch, key);
  }
  Predictions Predict(const Batch& batch) override { return task_->Predict(batch); }
  absl::StatusOr<std::unique_ptr<Dataset>> OpenUnlabelled(
      std::span<const std::string> files) override {
    return task_->OpenUnlabelled(files);
  }

  absl::StatusOr<std::unique_ptr<Dataset>> Open(const fs::path& corpus, Split split,
                                                Slice slice) override {
    ASSIGN_OR_RETURN(std::unique_ptr<Dataset> dataset, task_->Open(corpus, split, slice));
    if (selection_.layers.empty()) RETURN_IF_ERROR(AttachAdapter());
    return dataset;
  }

  absl::Status Initialize(RandomKey key, SharedMap map) override {
    // A task may run its network while it initializes, so the adapter has its values before that.
    // It gets them again afterwards, as the task may have drawn or loaded others over them.
    RETURN_IF_ERROR(InitializeAdapter(key));
    RETURN_IF_ERROR(task_->Initialize(key, map));
    for (const auto& [name, weight] : ParametersOf(module())) {
      if (IsPlaceholder(weight))
        return BadInput("the base model has no ", name, "; add it to --lora_train_whole");
    }
    RETURN_IF_ERROR(InitializeAdapter(key));
    given_.adapter.tensors.clear();
    return absl::OkStatus();
  }

  absl::Status Save(const fs::path& folder) override {
    RETURN_IF_ERROR(MakeFolder(folder / kAdapterFolder));
    RETURN_IF_ERROR(SaveForResume(folder / kAdapterFolder));
    return SaveWithFrozenWeightsAs(folder, [&](const std::string& name, const at::Tensor& weight) {
      return kernels::Computed(weight.sizes(), at::kFloat,
                               [=, this] { return Merged(name, weight); });
    });
  }

  // The task writes all its other files, and a file of weights that is too small to take any time.
  absl::Status SaveForResume(const fs::path& folder) override {
    RETURN_IF_ERROR(SaveWithFrozenWeightsAs(folder, [](auto&, auto&) { return at::zeros({1}); }));
    std::error_code error;
    fs::remove(folder / kWeightsFile, error);
    if (error) return absl::ErrnoToStatus(error.value(), (folder / kWeightsFile).string());
    return adapter_.Write(folder);
  }

 private:
  // On the CPU, a merge has the same bits wherever the model was trained.
  at::Tensor Merged(const std::string& name, const at::Tensor& weight) const {
    at::Tensor base = weight.cpu().to(at::kFloat);
    const auto layer = selection_.layers.find(name.substr(0, name.rfind(".weight")));
    if (layer == selection_.layers.end()) return base;
    const kernels::LowRank& update = layer->second->adapter.value();
    return kernels::Linear(update.up.cpu().detach(), update.down.cpu().detach().t().contiguous())
        .mul_(update.scale)
        .add_(base);
  }

  // A resume repeats the flags that made the adapter.
  absl::Status CheckFlagsAgree() {
    const LoraOptions& options = given_.options;
    ASSIGN_OR_RETURN(const Selection flagged,
                     Selection::ByFlags(module(), options, given_.whole_modules));
    const std::pair<const char*, bool> differences[] = {
        {"rank", options.rank > 0 && options.rank != adapter_.rank},
        {"alpha", options.alpha > 0 && options.alpha != adapter_.alpha},
        {"targets", !options.targets.empty() && flagged.layers != selection_.layers},
        {"train_whole",
         !options.train_whole.empty() && !std::ranges::equal(std::views::keys(flagged.whole),
                                                             std::views::keys(selection_.whole))}};
    for (const auto& [name, differs] : differences) {
      if (!differs) continue;
      return BadInput("--lora_", name, " differs from the adapter in ", given_.adapter_folder,
                      ". Leave the flag out to train that adapter further, or start a new adapter "
                      "from the merged model.");
    }
    return absl::OkStatus();
  }

  // A new adapter adds 0 at first, as in PEFT.
  absl::Status InitializeAdapter(RandomKey key) {
    const at::NoGradGuard no_grad;
    for (const auto& [name, stored] : given_.adapter.tensors) {
      if (!stored.is_floating_point() || !stored.isfinite().all().item<bool>())
        return BadInput(given_.adapter_folder, ": ", name, " is quantized or not finite");
      adapter_.tensors.at(name).copy_(stored.to(at::kFloat));
    }
    if (!given_.adapter.tensors.empty()) return absl::OkStatus();
    for (const auto& [name, layer] : selection_.layers) {
      InitializeParameters(*layer->named_children()["lora_A"], key.With("lora").With(name));
      layer->adapter.value().up.zero_();
    }
    return absl::OkStatus();
  }

  absl::Status SaveWithFrozenWeightsAs(
      const fs::path& folder,
      absl::FunctionRef<at::Tensor(const std::string& name, const at::Tensor& weight)> replace) {
    const at::NoGradGuard no_grad;
    std::vector<std::pair<at::Tensor, at::Tensor>> originals;
    const absl::Cleanup restore = [&] {
      for (const auto& [weight, original] : originals) weight.set_data(original);
    };
    for (const auto& [name, weight] : ParametersOf(module())) {
      if (selection_.whole.contains(name)) continue;
      const at::Tensor original = originals.emplace_back(weight, weight.variable_data()).second;
      weight.set_data(replace(name, original));
    }
    return task_->Save(folder);
  }

  std::unique_ptr<Task> task_;
  Adaptation given_;
  Adapter adapter_;  // Its tensors are the network's trained parameters.
  Selection selection_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Task>> WithAdapter(std::unique_ptr<Task> task,
                                                  Adaptation adaptation) {
  const bool waits = adaptation.builds_on_open;
  auto adapted = std::make_unique<AdaptedTask>(std::move(task), std::move(adaptation));
  if (!waits) RETURN_IF_ERROR(adapted->AttachAdapter());
  return adapted;
}

}  // namespace lockstep
