#include "eval/edit_distance.h"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

enum class Move : uint8_t { kPair, kDelete, kInsert };

// Calls note(move) for each cell of the table, row by row, and returns the last cell.
template <typename Note>
int64_t FillTable(Units reference, Units hypothesis, const Note& note) {
  // distances[j]: from the reference so far to the first j units of the hypothesis.
  std::vector<int64_t> distances(hypothesis.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const std::string_view unit : reference) {
    int64_t diagonal = distances[0]++;
    for (size_t j = 1; j < distances.size(); ++j) {
      const int64_t paired = diagonal + (unit == hypothesis[j - 1] ? 0 : 1);
      diagonal = distances[j];
      distances[j] = std::min({paired, diagonal + 1, distances[j - 1] + 1});
      // Gaps first, so that equal words stay paired where substitutions would cost the same.
      note(distances[j] == diagonal + 1           ? Move::kDelete
           : distances[j] == distances[j - 1] + 1 ? Move::kInsert
                                                  : Move::kPair);
    }
  }
  return distances.back();
}

}  // namespace

int64_t EditDistance(Units reference, Units hypothesis) {
  // Most of a good hypothesis is a common start and a common end.
  const size_t start = std::ranges::mismatch(reference, hypothesis).in1 - reference.begin();
  reference = reference.subspan(start);
  hypothesis = hypothesis.subspan(start);
  while (!reference.empty() && !hypothesis.empty() && reference.back() == hypothesis.back()) {
    reference = reference.first(reference.size() - 1);
    hypothesis = hypothesis.first(hypothesis.size() - 1);
  }
  return FillTable(reference, hypothesis, [](Move) {});
}

std::vector<AlignedPair> Align(Units reference, Units hypothesis) {
  std::vector<Move> moves;
  moves.reserve(reference.size() * hypothesis.size());
  FillTable(reference, hypothesis, [&](Move move) { moves.push_back(move); });
  std::vector<AlignedPair> pairs;
  for (size_t i = reference.size(), j = hypothesis.size(); i > 0 || j > 0;) {
    const Move move = i == 0   ? Move::kInsert
                      : j == 0 ? Move::kDelete
                               : moves[(i - 1) * hypothesis.size() + j - 1];
    pairs.push_back({move == Move::kInsert ? "" : reference[--i],
                     move == Move::kDelete ? "" : hypothesis[--j]});
  }
  std::ranges::reverse(pairs);
  return pairs;
}

}  // namespace lockstep
