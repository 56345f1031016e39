// The flags of `train` that a model's task reads.
#pragma once

#include <absl/status/statusor.h>

#include "eval/metrics/rouge.h"
#include "models/registry.h"

namespace lockstep {

absl::Status AddTaskFlags(const RougeOptions& rouge, TaskOptions& options);

}  // namespace lockstep
