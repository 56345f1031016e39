// The flags of `train` that a model's task reads.
#pragma once

#include <absl/status/statusor.h>

#include "eval/rouge.h"
#include "models/registry.h"

namespace lockstep {

absl::Status AddTrainingFlags(const RougeOptions& rouge, TaskOptions& options);

}  // namespace lockstep
