#include "trainer/checkpoint/model_average.h"

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/model_folder.h"
#include "trainer/checkpoint/checkpoint_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

// The configuration and the tokenizer.
absl::StatusOr<Files> ReadOtherFiles(const fs::path& folder) {
  RETURN_IF_ERROR(ReadJsonObject(folder / kConfigFile).status());
  Files files;
  const absl::StatusOr<std::set<std::string>> listed = ListedFiles(folder);
  for (const fs::path& file : fs::directory_iterator(folder)) {
    const std::string name = file.filename();
    if (listed.ok() && !listed->contains(name)) continue;
    if (name == kStateFile || name == kChecksumsFile || name == kWeightsIndexFile) continue;
    if (!name.ends_with(".json") && !name.ends_with(".model") && !name.ends_with(".txt")) continue;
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

}  // namespace

absl::Status AverageModels(std::span<const fs::path> folders, const fs::path& out) {
  CHECK(!folders.empty());
  ASSIGN_OR_RETURN(const Files files, ReadOtherFiles(folders[0]));
  NamedTensors weights;
  for (const fs::path& folder : folders) {
    ASSIGN_OR_RETURN(const Files own_files, ReadOtherFiles(folder));
    RETURN_IF_ERROR(At(folder.string(), CheckSameFiles(own_files, files)));
    RETURN_IF_ERROR(AddWeights(folder, weights));
  }
  for (auto& [name, sum] : weights) sum = sum.div_(std::ssize(folders)).to(at::kFloat);
  return PublishFolder(out, [&](const fs::path& fresh) {
    for (const auto& [name, contents] : files) RETURN_IF_ERROR(WriteFile(fresh / name, contents));
    return SaveWeights(fresh, weights);
  });
}

}  // namespace lockstep
