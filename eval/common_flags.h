// The flags that `train`, `evaluate` and `predict` share.
#pragma once

#include "comm/job.h"
#include "eval/evaluator.h"
#include "models/registry.h"

namespace lockstep {

absl::StatusOr<JobOptions> JobOptionsFromFlags();

// Each program defines its own flags for precision, and names one here.
absl::StatusOr<Precision> PrecisionFromFlag(const char* name);
absl::StatusOr<EvaluationOptions> EvaluationOptionsFromFlags(const char* precision_flag);

// The values of those flags that are not "auto", by name.
Json SettingsFromFlags(std::initializer_list<const char*> names);

// How the model reads its data and decodes. The model checks the values.
TaskOptions TaskOptionsFromFlags(const std::string& model);

// All flags but paths and the like, which may differ between machines.
std::string FlagsThatRanksShare();

// For a job that runs the model once over the dataset.
Workload EvaluationWorkload(Task& task, const Dataset& dataset);

}  // namespace lockstep
