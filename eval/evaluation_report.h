// What `evaluate` prints and writes.
#pragma once

#include <filesystem>

#include "eval/evaluator.h"
#include "eval/word_errors.h"

namespace lockstep {

// The evaluation and the dataset must outlive it.
class EvaluationReport {
 public:
  // `seconds` is how long the evaluation took.
  EvaluationReport(const Evaluation& evaluation, const Task& task, const Dataset& dataset,
                   double seconds);

  std::string AsText() const;
  // docs/scoring.md lists the files.
  absl::Status Write(const std::filesystem::path& folder) const;

 private:
  const Evaluation& evaluation_;
  const Dataset& dataset_;
  std::vector<ScoredUtterance> utterances_;  // None without a word error rate.
  Json scores_;
  Json timings_;
};

}  // namespace lockstep
