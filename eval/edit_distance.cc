#include "eval/edit_distance.h"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

enum class Move : uint8_t { kPair, kDelete, kInsert };

// Most units differ in their size or their first byte, which spares a call of memcmp.
bool Equal(std::string_view a, std::string_view b) {
  return a.size() == b.size() && (a.empty() || a[0] == b[0]) && a == b;
}

// Most of a good hypothesis is a common start and a common end. Returns their sizes.
template <typename Sequence>
std::pair<size_t, size_t> CommonEnds(const Sequence& a, const Sequence& b) {
  const size_t start = std::ranges::mismatch(a, b).in1 - a.begin();
  return {start, std::mismatch(a.rbegin(), a.rend() - start, b.rbegin(), b.rend() - start).first -
                     a.rbegin()};
}

Units Between(Units units, size_t start, size_t end) {
  return units.subspan(start, units.size() - start - end);
}

// Calls note(move) for each cell of the table, row by row, and returns the last cell.
template <typename Note>
int64_t FillTable(Units reference, Units hypothesis, Note note) {
  // distances[j]: from the reference so far to the first j units of the hypothesis.
  std::vector<int64_t> distances(hypothesis.size() + 1);
  std::iota(distances.begin(), distances.end(), 0);
  for (const std::string_view unit : reference) {
    int64_t diagonal = distances[0]++;
    for (size_t j = 1; j < distances.size(); ++j) {
      const int64_t paired = diagonal + (Equal(unit, hypothesis[j - 1]) ? 0 : 1);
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

std::pair<std::string_view, std::string_view> WithoutCommonWords(std::string_view reference,
                                                                 std::string_view hypothesis) {
  if (reference == hypothesis) return {};
  auto [start, end] = CommonEnds(reference, hypothesis);
  while (start > 0 && reference[start - 1] != ' ') --start;
  while (end > 0 && reference[reference.size() - end] != ' ') --end;
  return {reference.substr(start, reference.size() - start - end),
          hypothesis.substr(start, hypothesis.size() - start - end)};
}

int64_t EditDistance(Units reference, Units hypothesis) {
  const auto [start, end] = CommonEnds(reference, hypothesis);
  return FillTable(Between(reference, start, end), Between(hypothesis, start, end), [](Move) {});
}

std::vector<AlignedPair> Align(Units reference, Units hypothesis) {
  const auto [start, end] = CommonEnds(reference, hypothesis);
  const size_t rows = reference.size() - start - end;
  const size_t columns = hypothesis.size() - start - end;
  std::vector<Move> moves(rows * columns);
  FillTable(Between(reference, start, end), Between(hypothesis, start, end),
            [next = moves.data()](Move move) mutable { *next++ = move; });
  const auto move_at = [&](size_t i, size_t j) {
    if (i > start + rows || (i <= start && j <= start)) return Move::kPair;
    if (i == start || j == start) return i == start ? Move::kInsert : Move::kDelete;
    return moves[(i - start - 1) * columns + j - start - 1];
  };
  std::vector<AlignedPair> pairs;
  pairs.reserve(reference.size() + columns);
  for (size_t i = reference.size(), j = hypothesis.size(); i > 0 || j > 0;) {
    const Move move = move_at(i, j);
    pairs.push_back({move == Move::kInsert ? "" : reference[--i],
                     move == Move::kDelete ? "" : hypothesis[--j]});
  }
  std::ranges::reverse(pairs);
  return pairs;
}

}  // namespace lockstep
