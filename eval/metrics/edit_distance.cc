#include "eval/metrics/edit_distance.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

enum class Move : uint8_t { kPair, kDelete, kInsert };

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

// The table of distances between the starts of a reference (rows) and of a hypothesis (columns).
// Neighbouring cells differ by at most 1, so Myers's algorithm computes a strip of 64 rows at once
// with bit operations. Only a band round the diagonal is computed, which holds all best paths.
class Table {
 public:
  Table(Units reference, Units hypothesis)
      : rows_(std::ssize(reference)), columns_(std::ssize(hypothesis)) {
    Number(reference, hypothesis);
    constexpr int64_t kNarrowBand = 1024;
    margin_ = kNarrowBand;
    if (std::min(rows_, columns_) <= kNarrowBand) return;
    // Any band gives an upper bound, and a path that strays further than half of that costs more.
    margin_ = std::max(margin_, (Distance() - std::abs(rows_ - columns_)) / 2 + 1);
  }

  int64_t Distance() {
    Steps steps(columns_, 1);
    for (int64_t strip = 0; strip < Strips(); ++strip) Advance(strip, steps);
    return std::accumulate(steps.begin(), steps.end(), rows_);
  }

  // A best path, from its end to its start.
  std::vector<Move> Path() {
    std::vector<Move> moves;
    int64_t column = columns_;
    if (rows_ > 0) Trace(0, Strips(), Steps(columns_, 1), column, moves);
    moves.insert(moves.end(), column, Move::kInsert);
    return moves;
  }

 private:
  using Steps = std::vector<int8_t>;  // Along a row: each cell less the one on its left.

  // For the rows of a strip in one column.
  struct Rises {
    uint64_t from_above;  // The cell is 1 more than the one above.
    uint64_t from_left;
  };

  // Gives equal units equal numbers, and 0 to those that the reference lacks.
  void Number(Units reference, Units hypothesis) {
    symbols_.reserve(rows_ + columns_);
    // Hashing costs more than a search of a few words.
    constexpr int64_t kFew = 16;
    absl::flat_hash_map<std::string_view, int32_t> numbers;
    for (int32_t row = 0; row < rows_ && rows_ > kFew; ++row)
      numbers.try_emplace(reference[row], row + 1);
    for (const Units units : {reference, hypothesis}) {
      for (const std::string_view unit : units) {
        if (rows_ > kFew) {
          const auto known = numbers.find(unit);
          symbols_.push_back(known == numbers.end() ? 0 : known->second);
        } else {
          symbols_.push_back((std::ranges::find(reference, unit) - reference.begin() + 1) %
                             (rows_ + 1));
        }
      }
    }
    matches_.resize(rows_ + 1);
  }

  int64_t Strips() const { return (rows_ + 63) / 64; }
  int64_t Height(int64_t strip) const { return std::min<int64_t>(64, rows_ - 64 * strip); }

  // Turns the steps along the row above a strip into those along its last row. Left of the band,
  // each cell counts as 1 more than the one above it.
  void Advance(int64_t strip, Steps& steps, std::span<Rises> rises = {}) {
    const std::span<const int32_t> rows = std::span(symbols_).subspan(64 * strip, Height(strip));
    for (uint64_t bit = 1; const int32_t symbol : rows)
      matches_[symbol] |= std::exchange(bit, bit << 1);
    const int64_t first =
        std::max<int64_t>(64 * strip - std::max<int64_t>(rows_ - columns_, 0) - margin_, 0);
    const int64_t end =
        std::min(64 * (strip + 1) + std::max<int64_t>(columns_ - rows_, 0) + margin_, columns_);
    const size_t last_row = rows.size() - 1;
    uint64_t up = ~uint64_t{0};
    uint64_t down = 0;
    for (int64_t column = first; column < end; ++column) {
      const uint64_t enters_up = steps[column] > 0 ? 1 : 0;
      const uint64_t enters_down = steps[column] < 0 ? 1 : 0;
      const uint64_t match = matches_[symbols_[rows_ + column]];
      const uint64_t free = match | enters_down;
      const uint64_t level = (((free & up) + up) ^ up) | free;
      const uint64_t across_up = down | ~(level | up);
      const uint64_t across_down = up & level;
      steps[column] = (across_up >> last_row & 1) - (across_down >> last_row & 1);
      const uint64_t above_up = across_up << 1 | enters_up;
      up = (across_down << 1 | enters_down) | ~(match | down | above_up);
      down = above_up & (match | down);
      if (!rises.empty()) rises[column] = {up, across_up};
    }
    for (const int32_t symbol : rows) matches_[symbol] = 0;
  }

  // Follows the path up through the strips from `end` to `first`, above which lie `steps`. Halving
  // keeps the steps of only a few rows in memory.
  void Trace(int64_t first, int64_t end, Steps steps, int64_t& column, std::vector<Move>& moves) {
    if (end - first > 1) {
      const int64_t middle = std::midpoint(first, end);
      Steps lower = steps;
      for (int64_t strip = first; strip < middle; ++strip) Advance(strip, lower);
      Trace(middle, end, std::move(lower), column, moves);
      Trace(first, middle, std::move(steps), column, moves);
      return;
    }
    rises_.resize(columns_);
    Advance(first, steps, rises_);
    for (int64_t row = Height(first) - 1; row >= 0;) {
      // Gaps first, so that equal words stay paired where substitutions would cost the same.
      const Move move = column == 0 || (rises_[column - 1].from_above >> row & 1) != 0
                            ? Move::kDelete
                        : (rises_[column - 1].from_left >> row & 1) != 0 ? Move::kInsert
                                                                         : Move::kPair;
      moves.push_back(move);
      row -= move == Move::kInsert ? 0 : 1;
      column -= move == Move::kDelete ? 0 : 1;
    }
  }

  const int64_t rows_;
  const int64_t columns_;
  int64_t margin_ = 0;
  std::vector<int32_t> symbols_;   // The rows', and then the columns'.
  std::vector<uint64_t> matches_;  // For each symbol, the rows of the present strip that have it.
  std::vector<Rises> rises_;
};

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
  return Table(Between(reference, start, end), Between(hypothesis, start, end)).Distance();
}

std::vector<AlignedPair> Align(Units reference, Units hypothesis) {
  const auto [start, end] = CommonEnds(reference, hypothesis);
  std::vector<Move> moves =
      Table(Between(reference, start, end), Between(hypothesis, start, end)).Path();
  moves.insert(moves.end(), start, Move::kPair);
  std::ranges::reverse(moves);
  moves.insert(moves.end(), end, Move::kPair);
  std::vector<AlignedPair> pairs;
  pairs.reserve(moves.size());
  for (size_t i = 0, j = 0; const Move move : moves)
    pairs.push_back({move == Move::kInsert ? "" : reference[i++],
                     move == Move::kDelete ? "" : hypothesis[j++]});
  return pairs;
}

}  // namespace lockstep
