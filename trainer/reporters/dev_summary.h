// What is shown of an evaluation, and kept of the best one.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

struct DevOutput {
  std::string id;
  std::string reference;  // It is the example's first reference.
  std::string text;
  double score = 0;
};

struct DevSummary {
  int64_t step = 0;
  std::string text;  // It has the scores on one line.
  Json scores;
  std::string metric;              // It names the metric that scored the outputs.
  std::vector<DevOutput> samples;  // They are the same few examples each time.
  std::vector<DevOutput> worst;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DevOutput, id, reference, text, score)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DevSummary, step, text, scores, metric, samples, worst)

}  // namespace lockstep
