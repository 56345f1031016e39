// The flags that `train`, `evaluate` and `predict` share.
#pragma once

#include "comm/job.h"
#include "models/registry.h"

namespace lockstep {

absl::StatusOr<JobOptions> JobOptionsFromFlags();

// The values of those flags that are not "auto", by name.
Json SettingsFromFlags(std::initializer_list<const char*> names);

// How the model reads its data and decodes. The model checks the values.
TaskOptions TaskOptionsFromFlags(const std::string& model);

// All flags but paths and the like, which may differ between machines.
std::string FlagsThatRanksShare();

// For a job that runs the model once over the dataset.
Workload EvaluationWorkload(Task& task, const Dataset& dataset);

}  // namespace lockstep
