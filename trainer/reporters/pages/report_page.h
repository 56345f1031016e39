// A run's report.html.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "trainer/reporters/dev_summary.h"
#include "trainer/reporters/pages/curves.h"
#include "trainer/reporters/pages/output_history.h"

namespace lockstep {

class ReportPage {
 public:
  // `flags` has the run's flags that are not at their defaults.
  explicit ReportPage(std::string name, std::map<std::string, std::string> flags = {})
      : name_(std::move(name)), flags_(std::move(flags)) {}

  // Takes a record of metrics.jsonl. However many records come, the page and its memory stay small.
  void Add(const Json& record);

  std::string Html(const RunScores& scores) const;

 private:
  std::string name_;
  std::map<std::string, std::string> flags_;
  std::vector<Curve> curves_;
  OutputHistory history_;
  std::string reached_ = "No step is logged yet.";
};

}  // namespace lockstep
