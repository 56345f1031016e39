// What `evaluate` prints and writes.
#pragma once

#include <filesystem>

#include "eval/evaluator.h"
#include "eval/scoring/word_errors.h"

namespace lockstep {

// The evaluation and the dataset must outlive it.
class EvaluationReport {
 public:
  struct Subject {
    std::string model;
    std::string corpus;
    std::string model_commit = {};  // It is empty unless the model is the hub's.
  };

  // `seconds` is how long the evaluation took. Without it, there is no timings.json.
  EvaluationReport(const Evaluation& evaluation, const Scorer& scorer, const Dataset& dataset,
                   const Subject& subject, std::optional<double> seconds = {});

  std::string AsText() const;
  // Makes the folder, and refuses one in which a file of ours would take the place of a corpus.
  static absl::Status PrepareFolder(const std::filesystem::path& folder, std::string_view corpora);
  // docs/training.md lists the files. Others of the same names are set aside.
  absl::Status Write(const std::filesystem::path& folder) const;

 private:
  const Evaluation& evaluation_;
  const Dataset& dataset_;
  std::vector<ScoredUtterance> utterances_;  // It is empty without a word error rate.
  Json scores_;
  Json timings_;
};

}  // namespace lockstep
