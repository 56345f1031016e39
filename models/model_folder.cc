#include "models/model_folder.h"

#include "base/problems.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

bool IsFinite(const at::Tensor& tensor) { return tensor.detach().isfinite().all().item<bool>(); }

}  // namespace

NamedTensors ParametersOf(const torch::nn::Module& module) {
  NamedTensors parameters;
  for (const auto& parameter : module.named_parameters())
    parameters[parameter.key()] = parameter.value();
  return parameters;
}

int64_t CountParameters(const torch::nn::Module& module) {
  int64_t count = 0;
  for (const at::Tensor& parameter : module.parameters()) count += parameter.numel();
  return count;
}

absl::Status SaveWeights(const std::filesystem::path& folder, const NamedTensors& weights) {
  for (const auto& [name, tensor] : weights) {
    if (!IsFinite(tensor)) {
      return absl::FailedPreconditionError(
          absl::StrCat("the weights are not saved: ", name, " is not finite"));
    }
  }
  return WriteSafetensors(folder / kWeightsFile, weights);
}

absl::Status LoadWeights(const std::filesystem::path& folder, const NamedTensors& weights) {
  const std::filesystem::path path = folder / kWeightsFile;
  ASSIGN_OR_RETURN(const NamedTensors stored, ReadSafetensors(path));
  const at::NoGradGuard no_grad;
  Problems problems;
  for (const auto& [name, tensor] : weights) {
    const auto entry = stored.find(name);
    if (entry == stored.end()) {
      problems.Add(name, "missing");
    } else if (entry->second.sizes() != tensor.sizes()) {
      problems.Add(name,
                   c10::str("has shape ", entry->second.sizes(), ", expected ", tensor.sizes()));
    } else if (!IsFinite(tensor.copy_(entry->second))) {
      problems.Add(name, "not finite");
    }
  }
  for (const auto& [name, tensor] : stored) {
    if (!weights.contains(name)) problems.Add(Quoted(name), "not part of this model");
  }
  if (problems.count() == 0) return absl::OkStatus();
  return BadInput(path.string(),
                  " does not fit the folder's configuration and vocabulary:", problems.List());
}

}  // namespace lockstep
