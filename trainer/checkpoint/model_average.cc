#include "trainer/checkpoint/model_average.h"

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "kernels/runtime/lazy_tensor.h"
#include "models/io/model_folder.h"
#include "models/lora/adapter.h"
#include "models/registry.h"
#include "trainer/checkpoint/checkpoint_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

// The configuration and the tokenizer.
absl::StatusOr<Files> ReadOtherFiles(const fs::path& folder) {
  if (!HoldsAdapter(folder)) RETURN_IF_ERROR(ReadJsonObject(folder / kConfigFile).status());
  Files files;
  const absl::StatusOr<std::set<std::string>> listed = ListedFiles(folder);
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (listed.ok() && !listed->contains(name)) continue;
    if (name == kStateFile || name == kChecksumsFile || name == kWeightsIndexFile) continue;
    if (std::ranges::count(Words(".json .model .txt .jinja"), file.extension().string()) == 0)
      continue;
    ASSIGN_OR_RETURN(files[name], ReadFile(file));
  }
  return files;
}

// A run that a later version resumes has checkpoints with and without that version's new settings.
bool AgreeWhereBothHaveKeys(const std::string& one, const std::string& other) {
  return std::ranges::none_of(Json::diff(Json::parse(one), Json::parse(other)),
                              [](const Json& change) { return change["op"] == "replace"; });
}

absl::Status CheckSameFiles(Files ours, Files first) {
  for (const Files* files : {&ours, &first}) {
    for (const auto& [name, contents] : *files) {
      if (name == kConfigFile ? !AgreeWhereBothHaveKeys(ours[name], first[name])
                              : ours[name] != first[name])
        return BadInput("its ", Printable(name), " is not that of the first model");
    }
  }
  return absl::OkStatus();
}

// For each name, it has a lazy tensor of each model.
using Addends = std::map<std::string, std::vector<at::Tensor>>;

absl::Status AddWeights(const fs::path& folder, Addends& addends) {
  const bool is_first = addends.empty();
  ASSIGN_OR_RETURN(const std::set<std::string> files, WeightFiles(folder));
  NamedTensors tensors;
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(NamedTensors more, OpenSafetensors(folder / file));
    tensors.merge(more);
  }
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.is_floating_point())
      return BadInput(folder.string(), ": ", Quoted(name), " is quantized");
    if (!is_first && (!addends.contains(name) || addends[name][0].sizes() != tensor.sizes()))
      return BadInput(folder.string(), ": the first model has no ", Quoted(name), " of this shape");
    addends[name].push_back(tensor);
  }
  if (tensors.size() == addends.size()) return absl::OkStatus();
  return BadInput(folder.string(), " has ", tensors.size(), " tensors, and the first model ",
                  addends.size());
}

at::Tensor MeanOf(std::span<const at::Tensor> tensors) {
  const at::Tensor sum = tensors[0].to(at::kDouble, /*non_blocking=*/false, /*copy=*/true);
  for (const at::Tensor& tensor : tensors.subspan(1)) sum.add_(tensor);
  return sum.div_(std::ssize(tensors)).to(at::kFloat);
}

// The model's own task merges the adapter, since it knows the names of the base model's weights.
absl::Status AverageAdapters(std::span<const fs::path> folders, const Files& files,
                             const fs::path& out, const std::string& base_model) {
  ASSIGN_OR_RETURN(const Adapter mean, Adapter::MeanOf(folders));
  return PublishFolder(out, [&](const fs::path& fresh) {
    const fs::path adapter = fresh / kAdapterFolder;
    RETURN_IF_ERROR(MakeFolder(adapter));
    RETURN_IF_ERROR(WriteFiles(adapter, files));
    RETURN_IF_ERROR(mean.Write(adapter));
    ASSIGN_OR_RETURN(const std::unique_ptr<Task> task,
                     CreateTask({.model = adapter, .lora = {.base_model = base_model}}));
    RETURN_IF_ERROR(
        task->Initialize(RandomKey(0), [](int64_t, auto) -> absl::StatusOr<std::vector<Json>> {
          return absl::InternalError("a stored model has nothing to measure");
        }));
    return task->Save(fresh);
  });
}

}  // namespace

absl::Status AverageModels(std::span<const fs::path> folders, const fs::path& out,
                           const std::string& base_model) {
  CHECK(!folders.empty());
  ASSIGN_OR_RETURN(const Files files, ReadOtherFiles(folders[0]));
  for (const fs::path& folder : folders) {
    ASSIGN_OR_RETURN(const Files own_files, ReadOtherFiles(folder));
    RETURN_IF_ERROR(At(folder.string(), CheckSameFiles(own_files, files)));
  }
  if (HoldsAdapter(folders[0])) return AverageAdapters(folders, files, out, base_model);
  Addends addends;
  for (const fs::path& folder : folders) RETURN_IF_ERROR(AddWeights(folder, addends));
  // Only the tensor that is being written is in memory.
  NamedTensors weights;
  for (const auto& [name, tensors] : addends)
    weights[name] =
        kernels::Computed(tensors[0].sizes(), at::kFloat, [&] { return MeanOf(tensors); });
  return PublishFolder(out, [&](const fs::path& fresh) {
    RETURN_IF_ERROR(WriteFiles(fresh, files));
    return SaveWeights(fresh, weights);
  });
}

}  // namespace lockstep
