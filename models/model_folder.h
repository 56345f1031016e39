// The parts of a model folder that all models have.
#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <string_view>

#include "models/safetensors.h"
#include "third_party/torch.h"

namespace lockstep {

inline constexpr std::string_view kConfigFile = "config.json";
inline constexpr std::string_view kWeightsFile = "model.safetensors";

NamedTensors ParametersOf(const torch::nn::Module& module);
int64_t CountParameters(const torch::nn::Module& module);

// Refuses tensors that are not finite.
absl::Status SaveWeights(const std::filesystem::path& folder, const NamedTensors& weights);

// Copies into `weights`. The file must have exactly their names and shapes.
absl::Status LoadWeights(const std::filesystem::path& folder, const NamedTensors& weights);

}  // namespace lockstep
