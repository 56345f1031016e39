// What a comparison reads of a run's folder.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "base/json.h"
#include "eval/metrics/tally.h"
#include "trainer/reporters/pages/curves.h"

namespace lockstep {

// A folder that `evaluate` wrote, or a run's dev_best/ or dev_average/.
struct EvaluationFolder {
  std::filesystem::path path;
  Json scores;
  // Evaluations have the same text here if their examples' ids and references are the same.
  std::string examples;
  std::vector<Tally> rewards;  // There is one for each example, or none.
};

struct RunRecords {
  // `folder` holds a run or an evaluation. Evaluations are looked for up to two levels below it.
  static absl::StatusOr<RunRecords> Read(const std::filesystem::path& folder);

  std::string name;
  std::map<std::string, std::string> flags = {};  // It is empty unless the folder holds a run.
  std::vector<Curve> curves = {};
  Json last = {};  // These are records of metrics.jsonl, or null.
  Json best = {};
  bool is_finished = false;
  std::vector<EvaluationFolder> evaluations = {};
};

}  // namespace lockstep
