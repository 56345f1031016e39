#include "trainer/checkpoint/model_average.h"

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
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

absl::Status AddWeights(const fs::path& folder, NamedTensors& sums) {
  const bool is_first = sums.empty();
  ASSIGN_OR_RETURN(const std::set<std::string> files, WeightFiles(folder));
  size_t added = 0;
  const auto add = [&](const std::string& name, const at::Tensor& tensor) {
    if (!tensor.is_floating_point())
      return BadInput(folder.string(), ": ", Quoted(name), " is quantized");
    if (!is_first && (!sums.contains(name) || sums[name].sizes() != tensor.sizes()))
      return BadInput(folder.string(), ": the first model has no ", Quoted(name), " of this shape");
    sums[name] = is_first ? tensor.to(at::kDouble) : sums[name].add_(tensor);
    ++added;
    return absl::OkStatus();
  };
  for (const std::string& file : files) RETURN_IF_ERROR(ForEachTensor(folder / file, add));
  if (added == sums.size()) return absl::OkStatus();
  return BadInput(folder.string(), " has ", added, " tensors, and the first model ", sums.size());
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
  NamedTensors weights;
  for (const fs::path& folder : folders) RETURN_IF_ERROR(AddWeights(folder, weights));
  for (auto& [name, sum] : weights) sum = sum.div_(std::ssize(folders)).to(at::kFloat);
  return PublishFolder(out, [&](const fs::path& fresh) {
    RETURN_IF_ERROR(WriteFiles(fresh, files));
    return SaveWeights(fresh, weights);
  });
}

}  // namespace lockstep
