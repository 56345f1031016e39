// ROUGE's flags, for `score`, `evaluate` and `train`.
#pragma once

#include <absl/status/statusor.h>

#include "eval/metrics/rouge.h"

namespace lockstep {

absl::StatusOr<RougeOptions> RougeOptionsFromFlags();

}  // namespace lockstep
