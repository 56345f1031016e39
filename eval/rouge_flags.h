// ROUGE's flags, for `score`, `evaluate` and `train`.
#pragma once

#include <absl/status/statusor.h>

#include "eval/rouge.h"

namespace lockstep {

absl::StatusOr<RougeOptions> RougeOptionsFromFlags();

}  // namespace lockstep
