// Levenshtein distance with unit costs, between sequences of words or characters.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

using Units = std::span<const std::string_view>;

// Returns both texts without the equal words at their starts and ends, which changes none of their
// word errors.
std::pair<std::string_view, std::string_view> WithoutCommonWords(std::string_view reference,
                                                                 std::string_view hypothesis);

// Returns the fewest substitutions, insertions and deletions. The time grows with the length times
// the distance, over 64. The memory grows with the length.
int64_t EditDistance(Units reference, Units hypothesis);

// A deletion has no hypothesis, and an insertion no reference.
struct AlignedPair {
  std::string_view reference;
  std::string_view hypothesis;
};

// Returns one alignment that has the fewest errors.
std::vector<AlignedPair> Align(Units reference, Units hypothesis);

}  // namespace lockstep
