// Scores of one's own.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "eval/metrics/tally.h"

namespace lockstep {

struct CustomMetric {
  // Task::metrics and --best_by use this name. It is also the score's key in JSON, so no other key
  // may have it.
  std::string name;
  // It must be a pure function of an example's references and the model's text.
  std::function<Tally(std::span<const std::string> references, std::string_view text)> tally;
  bool lower_is_better = false;
};

// Call it before main. Returns true.
bool RegisterMetric(CustomMetric metric);

}  // namespace lockstep
