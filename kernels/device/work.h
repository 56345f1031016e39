// Device code is plain C++ without a standard library, which Clang compiles to PTX for GPUs and
// also for the CPU, where the tests run it.
//
// A piece of work is a struct of arguments with a kName, under which all_work.h lists it. It
// is called once for each lane of each group. A group's lanes share its loops, and may wait for
// each other with Sync. No result depends on the number of lanes.
//
// Work that sums along rows calls `lane.ShareRows(group, rows, body)`, and is launched with
// RowGroups(rows) groups. That calls `body(row, team)`, where the team is a warp on a GPU and one
// thread on the CPU. `Share(team, ...)` spreads a row's elements over the team, and
// `team.Reduce(size, start, combine, term)` combines term(i) for all i below `size`. It combines
// the terms of each remainder i % kTeamSize in order, and then those results in pairs.
#pragma once

#include <stdint.h>

namespace lockstep::device {

// On a GPU.
inline constexpr int kLanes = 256;
inline constexpr int kTeamSize = 32;
inline constexpr int kRowsInGroup = kLanes / kTeamSize;

// Of a group that treats each element alike.
inline constexpr int64_t kGroupSize = 4 * kLanes;

template <typename T>
constexpr T Min(T a, T b) {
  return a < b ? a : b;
}

constexpr int64_t CeilDivide(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RowGroups(int64_t rows) { return CeilDivide(rows, kRowsInGroup); }
constexpr int64_t ElementGroups(int64_t size) { return CeilDivide(size, kGroupSize); }

struct Division {
  int64_t quotient;
  int64_t remainder;
};

// Both numbers are below 2^32, as a GPU is slow to divide larger ones.
constexpr Division Divide(int64_t a, int64_t b) {
  const uint32_t quotient = static_cast<uint32_t>(a) / static_cast<uint32_t>(b);
  return {quotient, a - quotient * b};
}

inline constexpr auto kAdd = [](auto a, auto b) { return a + b; };

// Calls body(i) for this lane's share of [begin, end).
template <typename Lane, typename Body>
void Share(const Lane& lane, int64_t begin, int64_t end, const Body& body) {
  for (int64_t i = begin + lane.index(); i < end; i += lane.count()) body(i);
}

// Calls body(i) for this lane's share of [0, size), in a launch of ElementGroups(size) groups.
template <typename Lane, typename Body>
void ShareElements(const Lane& lane, int64_t group, int64_t size, const Body& body) {
  Share(lane, group * kGroupSize, Min((group + 1) * kGroupSize, size), body);
}

// Calls body(row, column) for this lane's share of a grid. A CPU's single lane needs no division,
// and works out once for each row what depends on the row alone.
template <typename Lane, typename Body>
void ShareGrid(const Lane& lane, int64_t rows, int64_t columns, const Body& body) {
  if (lane.count() > 1) {
    Share(lane, 0, rows * columns, [&](int64_t i) {
      const auto [row, column] = Divide(i, columns);
      body(row, column);
    });
    return;
  }
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) [[clang::always_inline]]
      body(row, column);
  }
}

// An array of any type that autocast makes.
struct Floats {
  enum class Type : int64_t { kFp32, kBf16, kFp16 };

  float Load(int64_t i) const {
    if (type == Type::kFp32) return static_cast<const float*>(data)[i];
    if (type == Type::kFp16) return static_cast<const _Float16*>(data)[i];
    return __builtin_bit_cast(float, uint32_t{static_cast<const uint16_t*>(data)[i]} << 16);
  }

  void Store(int64_t i, float value) const {
    if (type == Type::kFp32) {
      static_cast<float*>(data)[i] = value;
    } else if (type == Type::kFp16) {
      static_cast<_Float16*>(data)[i] = static_cast<_Float16>(value);
    } else {
      const auto bits = __builtin_bit_cast(uint32_t, value);
      const uint32_t to_even = 0x7fff + ((bits >> 16) & 1);
      static_cast<uint16_t*>(data)[i] = __builtin_isnan(value) ? 0x7fc0 : (bits + to_even) >> 16;
    }
  }

  void* data;
  Type type;
};

}  // namespace lockstep::device
