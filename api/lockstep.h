// All that a task, a metric, a reward or a hook of one's own needs. docs/stability.md lists the
// names that are stable; the headers that declare them may move.
#pragma once

#include <gflags/gflags.h>  // IWYU pragma: export

// IWYU pragma: begin_exports
#include "base/file.h"
#include "base/json.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "eval/metrics/custom_metric.h"
#include "models/io/model_folder.h"
#include "models/nn/layers.h"
#include "models/nn/recompute.h"
#include "models/registry.h"
#include "models/rewards/custom_reward.h"
#include "models/task.h"
#include "trainer/hook.h"
// IWYU pragma: end_exports
