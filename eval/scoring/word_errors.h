// What lies behind a word error rate: the kinds of errors, whose they are, and the commonest.
#pragma once

#include <span>
#include <string>

#include "base/json.h"
#include "eval/metrics/edit_distance.h"

namespace lockstep {

// Both texts have spaces between all that counts as words.
struct ScoredUtterance {
  std::string id;
  std::string speaker;  // May be empty.
  std::string reference;
  std::string hypothesis;
};

// Returns S, I or D, or a space for a match.
char MarkOf(const AlignedPair& pair);

// Returns an object with "substitutions", "insertions", "deletions" and "confusions". It also has
// "speakers" if any utterance has a speaker.
Json DescribeWordErrors(std::span<const ScoredUtterance> utterances);

// Returns the first few speakers and confusions of such a description, for people.
std::string WordErrorsAsText(const Json& description);

// Returns one side of the utterances in sclite's trn format, for its `-i spu_id`.
std::string AsTrn(std::span<const ScoredUtterance> utterances, std::string ScoredUtterance::* side);

}  // namespace lockstep
