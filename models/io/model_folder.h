// The parts of a model folder that all models have.
#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <set>
#include <string_view>

#include "base/json.h"
#include "models/io/safetensors.h"
#include "third_party/torch.h"

namespace lockstep {

inline constexpr std::string_view kConfigFile = "config.json";
inline constexpr std::string_view kWeightsFile = "model.safetensors";
inline constexpr std::string_view kWeightsIndexFile = "model.safetensors.index.json";

inline constexpr std::string_view kHowToConvert =
    "Lockstep reads safetensors. To convert, load the model in transformers with from_pretrained, "
    "and call save_pretrained on it and on its tokenizer.";

// It leaves out the factors of adapters, which a model folder does not hold.
NamedTensors ParametersOf(const torch::nn::Module& module);

struct ParameterCounts {
  int64_t trained = 0;
  int64_t frozen = 0;
  int64_t placeholders = 0;  // These are among the frozen.
};
ParameterCounts CountParameters(const torch::nn::Module& module);

// Refuses tensors that are not finite.
absl::Status SaveWeights(const std::filesystem::path& folder, const NamedTensors& weights,
                         std::string_view file = kWeightsFile);

// From now on, StoredWeightNames and LoadWeights find the weights of an adapter's folder in its
// base model, so that no family has to know of adapters. The adapter has the weights in `own`
// itself. Those count as stored, and are not loaded.
void FindWeightsIn(const std::filesystem::path& adapter, const std::filesystem::path& base,
                   std::set<std::string> own);

// Returns kWeightsFile, or else the shards that the index lists. Other formats are refused by name.
absl::StatusOr<std::set<std::string>> WeightFiles(const std::filesystem::path& folder);

absl::StatusOr<std::set<std::string>> StoredWeightNames(const std::filesystem::path& folder);

// Differences between the stored names and a model's that are no error.
struct Leniency {
  // It maps a stored name to the model's own. Several stored tensors for one weight must be equal.
  std::map<std::string, std::string> own_names;
  std::set<std::string> unused;
  // These weights of the model are not loaded, whether or not they are stored.
  std::set<std::string> fresh;
  // With this, a weight may have more rows than are stored, for a vocabulary that has grown. Each
  // new row is the mean of a few stored ones, so no new token's logit starts as the largest.
  bool may_add_rows = false;
};

// Copies the stored tensors into `weights`. The files must have exactly their names and shapes. A
// placeholder among the weights becomes the stored tensor.
absl::Status LoadWeights(const std::filesystem::path& folder, const NamedTensors& weights,
                         const Leniency& leniency = {});

}  // namespace lockstep
