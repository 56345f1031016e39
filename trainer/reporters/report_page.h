// report.html: one file, without scripts, that loads nothing.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"
#include "trainer/reporters/dev_summary.h"
#include "trainer/reporters/output_history.h"

namespace lockstep {

class ReportPage {
 public:
  explicit ReportPage(std::string title) : title_(std::move(title)) {}

  // Takes a record of metrics.jsonl. However many records come, the page and its memory stay small.
  void Add(const Json& record);

  std::string Html(const std::optional<DevSummary>& best) const;

 private:
  struct Curve {
    struct Point {
      double step;
      double value;
    };

    void Add(Point point);
    std::string Svg() const;

    std::string name;
    // Each point is the mean of `stride` records, except that the last is the mean of `in_last`.
    std::vector<Point> points;
    int64_t stride = 1;
    int64_t in_last = 1;
  };

  std::string title_;
  std::vector<Curve> curves_;
  OutputHistory history_;
  std::string reached_ = "No step is logged yet.";
};

// Says whether Lockstep has written this HTML.
bool IsReportPage(std::string_view html);

}  // namespace lockstep
