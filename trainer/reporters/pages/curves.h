// The numbers of metrics.jsonl over the steps, and charts of them.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

// However many points it gets, it keeps a few hundred.
class Curve {
 public:
  struct Point {
    double step;
    double value;
  };

  explicit Curve(std::string name) : name_(std::move(name)) {}

  void Add(Point point);

  const std::string& name() const { return name_; }  // An example is "dev wer".
  const std::vector<Point>& points() const { return points_; }

 private:
  std::string name_;
  // Each point is the mean of `stride_` records, except that the last is the mean of `in_last_`.
  std::vector<Point> points_;
  int64_t stride_ = 1;
  int64_t in_last_ = 1;
};

// Adds a record of metrics.jsonl to a run's curves. The dev set's curves come first.
void AddToCurves(const Json& record, std::vector<Curve>& curves);

// Returns a figure with curves of the same name, each in the colour of its place. A curve may be
// null, but not all. A dashed line marks `best_step`.
std::string Chart(std::span<const Curve* const> curves, std::optional<int64_t> best_step = {});

// Returns a paragraph that says which colour stands for which of these names.
std::string ChartKey(std::span<const std::string> names);

}  // namespace lockstep
