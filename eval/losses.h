// The values of a task's loss terms over a step or a corpus.
#pragma once

#include <absl/strings/str_format.h>

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "models/task.h"

namespace lockstep {

class Losses {
 public:
  Losses() = default;
  explicit Losses(std::vector<LossTerm> terms)
      : terms_(std::move(terms)), sums_(terms_.size()), counts_(terms_.size()) {}

  // The order of the calls decides the last bits, so callers go in plan order.
  void Add(size_t term, double sum, int64_t count) {
    sums_[term] += sum;
    counts_[term] += count;
  }

  void Add(const Losses& other) {
    for (size_t term = 0; term < terms_.size(); ++term)
      Add(term, other.sums_[term], other.counts_[term]);
  }

  // Returns each term's sum and count by its name, for a checkpoint.
  Json State() const {
    Json state;
    for (size_t term = 0; term < terms_.size(); ++term)
      state[terms_[term].name] = {{"sum", sums_[term]}, {"count", counts_[term]}};
    return state;
  }

  void Restore(const Json& state) {
    for (size_t term = 0; term < terms_.size(); ++term) {
      const Json stored = state.value(terms_[term].name, Json::object());
      sums_[term] = stored.value("sum", 0.0);
      counts_[term] = stored.value("count", int64_t{0});
    }
  }

  // It is empty if no example had a loss, as with Whisper on long recordings.
  bool empty() const { return std::ranges::count(counts_, 0) == std::ssize(counts_); }

  double Total() const {
    double total = 0;
    for (size_t term = 0; term < terms_.size(); ++term) {
      if (terms_[term].weight != 0) total += terms_[term].weight * Mean(term);
    }
    return total;
  }

  // Returns an object with `loss`, with `NAME_loss` and `NAME_count` for each term, and with `NAME`
  // for each measure.
  Json ToJson() const {
    Json json = {{"loss", Total()}};
    for (size_t term = 0; term < terms_.size(); ++term) {
      if (terms_[term].is_measure) {
        json[terms_[term].name] = Mean(term);
        continue;
      }
      json[terms_[term].name + "_loss"] = Mean(term);
      json[terms_[term].name + "_count"] = counts_[term];
    }
    return json;
  }

  // Returns text such as "  ml 1.234  rl 0.012", or nothing if there is only one term. It leaves
  // out the details.
  std::string Parts() const {
    std::string text;
    for (size_t term = 0; term < terms_.size() && terms_.size() > 1; ++term) {
      if (!terms_[term].is_detail)
        absl::StrAppendFormat(&text, "  %s %.3f", terms_[term].name, Mean(term));
    }
    return text;
  }

 private:
  double Mean(size_t term) const { return counts_[term] == 0 ? 0 : sums_[term] / counts_[term]; }

  std::vector<LossTerm> terms_;
  std::vector<double> sums_;
  std::vector<int64_t> counts_;
};

}  // namespace lockstep
