#include "models/io/model_folder.h"

#include <absl/base/no_destructor.h>

#include <cmath>
#include <ranges>

#include "base/file.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/problems.h"
#include "base/text/text.h"
#include "models/io/placeholder.h"

namespace lockstep {
namespace {

// A NaN reaches both extremes, and finding those needs no memory.
bool IsFinite(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return true;
  const auto [least, most] = tensor.detach().aminmax();
  return std::isfinite(least.item<double>()) && std::isfinite(most.item<double>());
}

struct WeightsSource {
  std::filesystem::path folder;
  std::set<std::string> left_out = {};
};

std::map<std::filesystem::path, WeightsSource>& SourcesOfAdapters() {
  static absl::NoDestructor<std::map<std::filesystem::path, WeightsSource>> sources;
  return *sources;
}

WeightsSource SourceOf(const std::filesystem::path& folder) {
  const auto found = SourcesOfAdapters().find(folder);
  const bool is_adapter = found != SourcesOfAdapters().end() && !Exists(folder / kWeightsFile);
  return is_adapter ? found->second : WeightsSource{folder};
}

absl::Status NoWeights(const std::filesystem::path& folder) {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    const std::string extension = entry.path().extension();
    if (name.starts_with("pytorch_model") || extension == ".h5" || extension == ".msgpack") {
      return BadInput(folder.string(), " has its weights in ", Quoted(name), ". ", kHowToConvert);
    }
    if (extension == ".gguf" || extension == ".onnx") {
      return BadInput(folder.string(), " has its weights in ", Quoted(name),
                      ". Lockstep reads safetensors; use the model from which that was exported.");
    }
  }
  return BadInput(folder.string(), " has neither ", kWeightsFile, " nor ", kWeightsIndexFile);
}

// Rows differ by the stored rows that they mix, so that a model can tell new tokens apart at once.
at::Tensor WithAddedRows(const at::Tensor& stored, const at::Tensor& weight) {
  constexpr int kMixed = 8;
  if (stored.dim() == 0 || weight.dim() == 0 || !stored.is_floating_point()) return stored;
  const int64_t known = stored.size(0);
  if (known == 0 || known >= weight.size(0)) return stored;
  std::vector<int64_t> shape = stored.sizes().vec();
  shape[0] = weight.size(0);
  const at::Tensor all = at::zeros(shape, at::kFloat);
  all.narrow(0, 0, known).copy_(stored);
  for (int64_t row = known; row < all.size(0); ++row) {
    for (int i = 0; i < kMixed; ++i) all[row].add_(all[RandomKey(row).With(i).Below(known)]);
    all[row].div_(kMixed);
  }
  return all;
}

// Returns what is wrong, if anything.
std::string CopyInto(const at::Tensor& weight, const at::Tensor& stored, bool is_repeat) {
  if (stored.sizes() != weight.sizes())
    return c10::str("has shape ", stored.sizes(), ", expected ", weight.sizes());
  if (!stored.is_floating_point()) return "is quantized";
  if (is_repeat)
    return weight.equal(stored.to(weight)) ? "" : "differs from the weight to which it is tied";
  if (!IsPlaceholder(weight)) return IsFinite(weight.copy_(stored)) ? "" : "not finite";
  const at::Tensor values =
      stored.to(weight.device(), stored.itemsize() == 2 ? stored.scalar_type() : at::kFloat);
  weight.set_data(values);
  if (AfterFillingPlaceholder()) AfterFillingPlaceholder()(weight);
  return IsFinite(values) ? "" : "not finite";
}

}  // namespace

NamedTensors ParametersOf(const torch::nn::Module& module) {
  NamedTensors parameters;
  for (const auto& parameter : module.named_parameters()) {
    const std::string& name = parameter.key();
    if (!name.ends_with(".lora_A.weight") && !name.ends_with(".lora_B.weight"))
      parameters[name] = parameter.value();
  }
  return parameters;
}

ParameterCounts CountParameters(const torch::nn::Module& module) {
  ParameterCounts counts;
  for (const at::Tensor& parameter : module.parameters()) {
    (parameter.requires_grad() ? counts.trained : counts.frozen) += parameter.numel();
    if (IsPlaceholder(parameter)) counts.placeholders += parameter.numel();
  }
  return counts;
}

void FindWeightsIn(const std::filesystem::path& adapter, const std::filesystem::path& base,
                   std::set<std::string> own) {
  SourcesOfAdapters()[adapter] = {base, std::move(own)};
}

absl::Status SaveWeights(const std::filesystem::path& folder, const NamedTensors& weights,
                         std::string_view file) {
  const auto check = [](const std::string& name, const at::Tensor& tensor) {
    if (IsFinite(tensor)) return absl::OkStatus();
    return absl::FailedPreconditionError(
        absl::StrCat("the weights are not saved: ", name, " is not finite"));
  };
  return WriteSafetensors(folder / file, weights, check);
}

absl::StatusOr<std::set<std::string>> WeightFiles(const std::filesystem::path& folder) {
  if (Exists(folder / kWeightsFile)) return std::set{std::string(kWeightsFile)};
  const std::string path = folder / kWeightsIndexFile;
  if (!Exists(path)) return NoWeights(folder);
  ASSIGN_OR_RETURN(Json index, ReadJsonObject(path));
  std::set<std::string> files;
  for (const Json& file : index["weight_map"]) {
    if (!file.is_string() || file.get<std::string>().find('/') != std::string::npos) {
      return BadInput(path, ": \"weight_map\" must name files in its own folder");
    }
    files.insert(file.get<std::string>());
  }
  return files;
}

absl::StatusOr<std::set<std::string>> StoredWeightNames(const std::filesystem::path& folder) {
  auto [source, all] = SourceOf(folder);
  ASSIGN_OR_RETURN(const std::set<std::string> files, WeightFiles(source));
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(const std::vector<std::string> names, SafetensorsNames(source / file));
    all.insert(names.begin(), names.end());
  }
  return all;
}

absl::Status LoadWeights(const std::filesystem::path& folder, const NamedTensors& weights,
                         const Leniency& leniency) {
  const at::NoGradGuard no_grad;
  auto [source, skipped] = SourceOf(folder);
  skipped.insert(leniency.fresh.begin(), leniency.fresh.end());
  ASSIGN_OR_RETURN(const std::set<std::string> files, WeightFiles(source));
  Problems problems;
  std::set<std::string> loaded;
  const auto load = [&](const std::string& stored_name, const at::Tensor& tensor) {
    const std::string& name =
        leniency.own_names.contains(stored_name) ? leniency.own_names.at(stored_name) : stored_name;
    if (skipped.contains(name)) return absl::OkStatus();
    if (weights.contains(name)) {
      const at::Tensor& weight = weights.at(name);
      const std::string problem =
          CopyInto(weight, leniency.may_add_rows ? WithAddedRows(tensor, weight) : tensor,
                   !loaded.insert(name).second);
      if (!problem.empty()) problems.Add(stored_name, problem);
    } else if (!leniency.unused.contains(name)) {
      problems.Add(Quoted(name), "not part of this model");
    }
    return absl::OkStatus();
  };
  const bool maps = std::ranges::any_of(std::views::values(weights), IsPlaceholder);
  for (const std::string& file : files)
    RETURN_IF_ERROR((maps ? ForEachMappedTensor : ForEachTensor)(source / file, load));
  for (const auto& [name, tensor] : weights) {
    if (!loaded.contains(name) && !skipped.contains(name)) problems.Add(name, "missing");
  }
  if (problems.count() == 0) return absl::OkStatus();
  return BadInput((source / (files.size() == 1 ? *files.begin() : kWeightsIndexFile)).string(),
                  " does not fit the folder's configuration and vocabulary:", problems.List());
}

}  // namespace lockstep
