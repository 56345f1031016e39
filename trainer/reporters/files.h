#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "trainer/reporters/pace.h"
#include "trainer/reporters/reporter.h"

namespace lockstep {

struct FileReportOptions {
  std::filesystem::path out;
  std::map<std::string, std::string> flags;  // These are not at their defaults.
  int64_t log_every;
  // It is the step of the checkpoint from which the run resumes.
  int64_t last_step = 0;
  bool repeats_evaluation = false;  // That step is evaluated again.
  RunScores scores;
  // These serve dev_best/ and dev_average/, and must outlive the reporter. Without a dev set, there
  // is no evaluation to report.
  const Dataset* dev;
  const Scorer& scorer;
  std::string dev_corpus;
};

// Writes metrics.jsonl, tensorboard/ and report.html, with a record for every `log_every` steps,
// the last step that the plan has, each skipped step and each evaluation. It also writes the dev
// outputs of best/ and average/.
absl::StatusOr<std::unique_ptr<Reporter>> MakeFileReporter(FileReportOptions options,
                                                           const torch::nn::Module& module,
                                                           Pace pace);

}  // namespace lockstep
