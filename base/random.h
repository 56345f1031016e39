// Keyed random numbers. A draw is a pure function of its key, so it is the same whichever rank or
// thread makes it, and whatever was drawn before.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

namespace lockstep {

// A key is built up from a seed, as in RandomKey(seed).With("speed").With(epoch).Below(3).
class RandomKey {
 public:
  explicit constexpr RandomKey(uint64_t seed) : bits_(Mix(seed)) {}

  // Returns an independent key for each value.
  constexpr RandomKey With(uint64_t value) const { return RandomKey(bits_ ^ Mix(~value)); }
  constexpr RandomKey With(std::string_view name) const {
    RandomKey key = With(name.size());
    for (const unsigned char byte : name) key = key.With(byte);
    return key;
  }

  constexpr RandomKey WithAll(std::span<const int> values) const {
    RandomKey key = With(values.size());
    for (const int value : values) key = key.With(value);
    return key;
  }

  constexpr uint64_t bits() const { return bits_; }

  // Returns a uniform number in [0, 1).
  constexpr double Uniform() const { return static_cast<double>(bits_ >> 11) * 0x1p-53; }

  // Returns a uniform integer in [0, bound). The bound must be positive.
  constexpr int64_t Below(int64_t bound) const {
    return static_cast<int64_t>((static_cast<__uint128_t>(bits_) * bound) >> 64);
  }

 private:
  // One step of SplitMix64 (Steele, Lea and Flood 2014).
  static constexpr uint64_t Mix(uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  }

  uint64_t bits_;
};

// Unlike std::shuffle, gives the same order with every standard library.
template <typename T>
void Shuffle(std::vector<T>& items, RandomKey key) {
  for (int64_t size = std::ssize(items); size > 1; --size) {
    std::swap(items[size - 1], items[key.With(size).Below(size)]);
  }
}

}  // namespace lockstep
