// The part of report.html that shows how a model's outputs change during its run.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "trainer/reporters/dev_summary.h"
#include "trainer/reporters/drift.h"

namespace lockstep {

// A dev record of metrics.jsonl has a list of DevOutput and a list of DriftedWord under these keys.
inline constexpr const char* kOutputsKey = "sample_outputs";
inline constexpr const char* kDriftKey = "drifted_words";

class OutputHistory {
 public:
  // Takes a record of metrics.jsonl. It keeps the first evaluation, the last, and a few that are
  // evenly spread between them.
  void Add(const Json& record);

  // It is empty before the first evaluation. The records have no sources, so `samples` gives them.
  std::string Html(std::span<const DevOutput> samples) const;

 private:
  struct Evaluation {
    int64_t number;
    int64_t step;
    std::vector<DevOutput> outputs = {};
  };

  std::string TableOf(size_t example, std::string_view source) const;

  std::vector<Evaluation> evaluations_;
  int64_t stride_ = 1;
  std::vector<DriftedWord> drift_;
};

}  // namespace lockstep
