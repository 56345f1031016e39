// Finds habits that a model has picked up or lost since the start of its run, and that its scores
// may not show.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

// For each word or punctuation mark, it has the percentage of some texts in which that occurs.
using WordShares = std::map<std::string, double>;

// It leaves out what is in under 2% of the texts.
WordShares SharesOfWords(std::span<const std::string> texts);

struct DriftedWord {
  // Returns a sentence with the three percentages.
  std::string Describe() const;

  std::string word;
  double outputs = 0;
  double start = 0;
  double references = 0;
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DriftedWord, word, outputs, start, references)

// Returns up to ten words whose share of the outputs is further from their share of the references
// than at the start, the worst first. The difference is at least 15 points, and at least 10 texts.
std::vector<DriftedWord> FindDrift(const WordShares& start, std::span<const std::string> outputs,
                                   std::span<const std::string> references);

}  // namespace lockstep
