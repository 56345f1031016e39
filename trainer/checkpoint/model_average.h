// The mean of several models' weights.
#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <span>

namespace lockstep {

// Replaces `out` with a model folder that has the mean of the given ones, summed in fp64 in their
// order. They may be checkpoints, which the caller has verified. All their other files must be the
// same; of a checkpoint, only those that it lists count. For adapters it writes the mean of the
// merged models, and `base_model` is as in LoraOptions.
absl::Status AverageModels(std::span<const std::filesystem::path> folders,
                           const std::filesystem::path& out, const std::string& base_model = "");

}  // namespace lockstep
