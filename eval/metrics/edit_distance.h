// Levenshtein distance with unit costs, between sequences of words or characters.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

using Units = std::span<const std::string_view>;

// Both texts without equal words at their starts and ends. Their words' errors are the same.
std::pair<std::string_view, std::string_view> WithoutCommonWords(std::string_view reference,
                                                                 std::string_view hypothesis);

// The fewest substitutions, insertions and deletions. The time grows with the length times the
// distance, over 64, and the memory with the length.
int64_t EditDistance(Units reference, Units hypothesis);

// A deletion has no hypothesis, and an insertion no reference.
struct AlignedPair {
  std::string_view reference;
  std::string_view hypothesis;
};

// One alignment with that many errors.
std::vector<AlignedPair> Align(Units reference, Units hypothesis);

}  // namespace lockstep
