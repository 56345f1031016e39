#include "models/lora/adapter.h"

#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <cmath>

#include "base/file.h"
#include "base/setting.h"
#include "base/text/text.h"
#include "kernels/sums.h"
#include "models/io/checksum.h"
#include "models/io/model_folder.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAdapterWeightsFile = "adapter_model.safetensors";
constexpr std::string_view kBaseFile = "base_model.json";
constexpr int64_t kBaseFileVersion = 1;
constexpr std::string_view kPeftPrefix = "base_model.model.";

absl::Status RefuseVariants(const Json& config) {
  const auto refusal = [&](const std::string& key) {
    return BadInput("\"", key, "\" is not supported with the value ",
                    QuotedValue(config.value(key, Json())),
                    "; in Python, call merge_and_unload and then save_pretrained");
  };
  if (config.value("peft_type", Json()) != "LORA") return refusal("peft_type");
  // The other ways to start an adapter change the base model too.
  const Json start = config.value("init_lora_weights", Json(true));
  if (!start.is_boolean() && start != "gaussian" && start != "eva" && start != "orthogonal")
    return refusal("init_lora_weights");
  for (const auto& [key, value] : config.items()) {
    const bool is_variant =
        (key.starts_with("use_") && key != "use_rslora") || key.ends_with("_pattern") ||
        (key.ends_with("_config") && key != "eva_config" && key != "runtime_config") ||
        std::ranges::count(Words("fan_in_fan_out lora_bias layer_replication target_parameters "
                                 "trainable_token_indices alora_invocation_tokens"),
                           key) > 0;
    if (is_variant && key != "layers_pattern" && !value.empty() && value != false)
      return refusal(key);
  }
  return absl::OkStatus();
}

absl::Status ReadConfig(const Json& config, Adapter& adapter) {
  RETURN_IF_ERROR(RefuseVariants(config));
  bool scales_by_root = false;
  RETURN_IF_ERROR(SetFromKeys({{"base_model_name_or_path", adapter.base.name},
                               {"revision", adapter.base.commit},
                               {"r", InRange(adapter.rank, 1, 1e6)},
                               {"lora_alpha", InRange(adapter.alpha, 0, 1e9)},
                               {"lora_dropout", InRange(adapter.dropout, 0, 0.99)},
                               {"use_rslora", scales_by_root}},
                              config));
  if (scales_by_root) adapter.alpha *= std::sqrt(adapter.rank);
  adapter.target_modules = config.value("target_modules", Json());
  adapter.modules_to_save = config.value("modules_to_save", Json());
  return absl::OkStatus();
}

absl::Status ReadTensors(const fs::path& folder, NamedTensors& tensors) {
  const fs::path path = folder / kAdapterWeightsFile;
  if (!Exists(path) && Exists(folder / "adapter_model.bin")) {
    return BadInput(
        folder.string(),
        " has its weights in adapter_model.bin. Lockstep reads safetensors. To convert, "
        "load the adapter in PEFT and call save_pretrained.");
  }
  return ForEachTensor(path, [&](std::string_view name, const at::Tensor& tensor) {
    if (!absl::ConsumePrefix(&name, kPeftPrefix))
      return BadInput(path.string(), ": ", Quoted(name), " does not start with ", kPeftPrefix);
    tensors[absl::StrReplaceAll(name, {{".base_layer.", "."}})] = tensor;
    return absl::OkStatus();
  });
}

bool HaveOneLayout(const Adapter& one, const Adapter& other) {
  return one.base.checksums == other.base.checksums && one.rank == other.rank &&
         one.alpha == other.alpha &&
         std::ranges::equal(one.tensors, other.tensors, [](const auto& a, const auto& b) {
           return a.first == b.first && a.second.sizes() == b.second.sizes();
         });
}

}  // namespace

absl::Status BaseModel::Verify(const fs::path& folder) {
  Json found = Json::object();
  ASSIGN_OR_RETURN(const std::set<std::string> files, WeightFiles(folder));
  for (const std::string& file : files) {
    ASSIGN_OR_RETURN(found[file], Sha256OfFile(folder / file));
  }
  if (checksums.is_null()) checksums = found;
  if (checksums == found) return absl::OkStatus();
  return BadInput("the weights in ", folder.string(),
                  " are not those on which the adapter was trained. Their SHA-256 is ",
                  Printable(found.dump()), ", and it was ", Printable(checksums.dump()));
}

absl::StatusOr<Adapter> Adapter::Read(const fs::path& folder) {
  Adapter adapter;
  const fs::path path = folder / kAdapterConfigFile;
  ASSIGN_OR_RETURN(const Json config, ReadJsonObject(path));
  RETURN_IF_ERROR(At(path.string(), ReadConfig(config, adapter)));
  if (Exists(folder / kBaseFile)) {
    ASSIGN_OR_RETURN(Json base, ReadJsonObject(folder / kBaseFile));
    RETURN_IF_ERROR(At((folder / kBaseFile).string(), CheckFormatVersion(base, kBaseFileVersion)));
    adapter.base.checksums = base["sha256"];
    if (!adapter.base.checksums.is_object())
      return BadInput((folder / kBaseFile).string(), ": \"sha256\" must be an object");
  }
  RETURN_IF_ERROR(ReadTensors(folder, adapter.tensors));
  return adapter;
}

absl::StatusOr<Adapter> Adapter::MeanOf(std::span<const fs::path> folders) {
  ASSIGN_OR_RETURN(Adapter mean, Read(folders[0]));
  std::map<std::string, std::vector<at::Tensor>> parts;
  for (const fs::path& folder : folders) {
    ASSIGN_OR_RETURN(const Adapter adapter, Read(folder));
    if (!HaveOneLayout(adapter, mean))
      return BadInput(folder.string(),
                      ": its base model or its layers are not the first adapter's");
    for (const auto& [name, tensor] : adapter.tensors) parts[name].push_back(tensor.to(at::kFloat));
  }
  // The product of the joined factors is the sum of the updates. The scale, alpha / rank, divides
  // it by their number.
  mean.rank *= std::ssize(folders);
  for (const auto& [name, tensors] : parts) {
    mean.tensors[name] = IsFactor(name) ? at::cat(tensors, name.ends_with(kUpEnding) ? -1 : 0)
                                        : kernels::MeanAlong(at::stack(tensors), 0)[0];
  }
  return mean;
}

absl::Status Adapter::Write(const fs::path& folder) const {
  RETURN_IF_ERROR(WriteJson(
      folder / kAdapterConfigFile,
      {{"peft_type", "LORA"},
       {"base_model_name_or_path", base.name},
       {"revision", base.commit.empty() ? Json() : Json(base.commit)},
       {"r", rank},
       {"lora_alpha", alpha == std::floor(alpha) ? Json(std::llround(alpha)) : Json(alpha)},
       {"lora_dropout", dropout},
       {"target_modules", target_modules},
       {"modules_to_save", modules_to_save}}));
  if (!base.checksums.is_null())
    RETURN_IF_ERROR(WriteJson(folder / kBaseFile,
                              {{"format_version", kBaseFileVersion}, {"sha256", base.checksums}}));
  NamedTensors stored;
  for (const auto& [name, tensor] : tensors) {
    // PEFT moves an adapted layer's own parameters into a child.
    const std::string layer(absl::StripSuffix(name, ".bias"));
    const bool is_within = tensors.contains(layer + kDownEnding);
    stored[absl::StrCat(kPeftPrefix, is_within ? layer + ".base_layer.bias" : name)] = tensor;
  }
  return SaveWeights(folder, stored, kAdapterWeightsFile);
}

bool HoldsAdapter(const fs::path& folder) {
  return Exists(folder / kAdapterConfigFile) && !Exists(folder / kWeightsFile) &&
         !Exists(folder / kWeightsIndexFile);
}

}  // namespace lockstep
