// An adapter's folder, in PEFT's format. docs/lora.md describes the files.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "models/io/safetensors.h"

namespace lockstep {

inline constexpr std::string_view kAdapterConfigFile = "adapter_config.json";
// A merged model keeps its adapter in a folder of this name.
inline constexpr std::string_view kAdapterFolder = "adapter";

// A layer's two factors have its name with these endings.
inline constexpr const char* kDownEnding = ".lora_A.weight";
inline constexpr const char* kUpEnding = ".lora_B.weight";

// The frozen model that an adapter changes.
struct BaseModel {
  std::string name;    // It is a hub name or an absolute path.
  std::string commit;  // It is empty for a folder.
  // It has the SHA-256 of each file of weights. It is null in an adapter that PEFT wrote.
  Json checksums = {};

  // Records the checksums of the folder's weights, or refuses weights other than those recorded.
  absl::Status Verify(const std::filesystem::path& folder);
};

struct Adapter {
  // It refuses by name the variants of LoRA that Lockstep does not compute.
  static absl::StatusOr<Adapter> Read(const std::filesystem::path& folder);
  // Returns an adapter of the summed rank, which gives the mean of the merged models.
  static absl::StatusOr<Adapter> MeanOf(std::span<const std::filesystem::path> folders);

  absl::Status Write(const std::filesystem::path& folder) const;

  BaseModel base;
  int64_t rank = 8;
  double alpha = 8;
  double dropout = 0;
  // PEFT finds the modules by these endings of their names. Lockstep goes by the tensors' names.
  Json target_modules = {};
  Json modules_to_save = {};
  // It holds the factors, and the weights that are trained whole under the model's own names.
  NamedTensors tensors = {};
};

inline bool IsFactor(std::string_view name) {
  return name.ends_with(kDownEnding) || name.ends_with(kUpEnding);
}

// A folder with a whole model counts as that model, also if it has an adapter beside it.
bool HoldsAdapter(const std::filesystem::path& folder);

}  // namespace lockstep
