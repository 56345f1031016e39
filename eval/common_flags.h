// What `train`, `evaluate` and `predict` share in reading their flags.
#pragma once

#include "comm/job.h"
#include "eval/evaluator.h"
#include "models/registry.h"

namespace lockstep {

struct CommonOptions {
  TaskOptions task;
  JobOptions job;
  EvaluationOptions evaluation;
};

// Declares the flags of `own`, of `options` and of every model family, as far as `program` has
// them. `program` is Setting::kTrain, kEvaluate or kPredict.
void DeclareModelFlags(Setting::Rule program, const SettingGroups& own, CommonOptions& options);

// Checks those flags, and fills `options` and the fields of `own` from them.
absl::Status ReadModelFlags(Setting::Rule program, const SettingGroups& own,
                            CommonOptions& options);

// Creates the trained task of `evaluate` or `predict`, after ReadModelFlags. It gives the family's
// own flags the family's defaults.
absl::StatusOr<std::unique_ptr<Task>> TaskToRun(Setting::Rule program, CommonOptions& options);

// It serves RunProgram as its FitHelp. If the command names a model, it returns the flags that do
// nothing for that model, and gives the others the model's defaults.
absl::StatusOr<std::set<std::string>> FitHelpToModel();

// Refuses a precision that the job's device lacks. `flag` is for the message.
absl::Status CheckPrecision(std::string_view flag, Precision precision, const JobOptions& job);

// Returns all flags but those that may differ between machines, such as paths.
std::string FlagsThatRanksShare();

// Says whether the family, in that precision, gives the same bits on any processor and threads.
bool HasPortableBits(const ModelFamily& family, Precision precision);

// Describes a job that runs the model once over the dataset.
Workload EvaluationWorkload(Task& task, const Dataset& dataset, const CommonOptions& options);

}  // namespace lockstep
