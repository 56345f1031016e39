// Scores of one's own.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "eval/metrics/tally.h"

namespace lockstep {

struct CustomMetric {
  // For Task::metrics and --best_by, and its key in JSON, where no other may have it.
  std::string name;
  // A pure function of an example's references and the model's text.
  std::function<Tally(std::span<const std::string> references, std::string_view text)> tally;
  bool lower_is_better = false;
};

// Call before main. Returns true.
bool RegisterMetric(CustomMetric metric);

}  // namespace lockstep
