// What is shown of an evaluation, and kept of the best one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

struct DevOutput {
  std::string id;
  std::string reference;  // It is the example's first reference.
  std::string text;
  double score = 0;
  std::string source = {};  // It is the start of the document, if the example has one.
};

struct DevSummary {
  int64_t step = 0;
  std::string text;  // It has the scores on one line.
  Json scores;
  std::string metric;              // It names the metric that scored the outputs.
  std::vector<DevOutput> samples;  // They are the same few examples each time.
  std::vector<DevOutput> worst;    // None of them is perfect.
};

// Where a run stands on the dev set. Each text has a model's scores on one line.
struct RunScores {
  std::optional<std::string> start = {};
  std::optional<DevSummary> best = {};
  std::optional<std::string> average = {};
  bool is_start_unbeaten = false;
};

// NOLINTBEGIN(readability-identifier-naming): the JSON library looks for these names.
inline void to_json(Json& json, const DevOutput& output) {
  json = {{"id", output.id},
          {"reference", output.reference},
          {"text", output.text},
          {"score", output.score}};
  if (!output.source.empty()) json["source"] = output.source;
}

inline void from_json(const Json& json, DevOutput& output) {
  output = {json.at("id"), json.at("reference"), json.at("text"), json.at("score"),
            json.value("source", "")};
}
// NOLINTEND(readability-identifier-naming)

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DevSummary, step, text, scores, metric, samples, worst)

}  // namespace lockstep
