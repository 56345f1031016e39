// The tables and the page that compare runs.
#pragma once

#include <span>

#include "tools/comparison/run_records.h"
#include "trainer/reporters/pages/html.h"

namespace lockstep {

inline constexpr std::string_view kComparisonTitle = "A comparison of runs";

struct ComparisonTable {
  std::string title;
  TextTable rows;
  std::string remark = {};
};

// Returns tables of the runs' progress, of the flags that differ, and of the scores on each corpus.
absl::StatusOr<std::vector<ComparisonTable>> Compare(std::span<const RunRecords> runs);

std::string ComparisonAsText(std::span<const ComparisonTable> tables);

// The page has the tables, and the runs' curves laid over each other.
std::string ComparisonAsPage(std::span<const ComparisonTable> tables,
                             std::span<const RunRecords> runs);

}  // namespace lockstep
