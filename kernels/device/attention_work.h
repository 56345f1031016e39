// The parts of attention that lie between its matrix products. Scores are [sequence, head, query,
// key], for the longest sequence's queries, and with `stride` places for the keys.
#pragma once

#include "kernels/device/element_work.h"
#include "kernels/device/packing_work.h"

namespace lockstep::device {

// As in AttentionOptions.
struct OffsetBias {
  float At(int64_t head, int64_t query, int64_t key) const {
    return values != nullptr ? values[head * head_stride + last_query + key - query] : 0;
  }

  const float* values;  // May be null.
  int64_t head_stride;
  int64_t last_query;
};

// Says how many keys each query attends to.
struct Sight {
  int64_t Keys(int64_t sequence, int64_t query) const {
    const int64_t later_queries = queries.Length(sequence) - 1 - query;
    return keys.Length(sequence) - (is_causal != 0 && later_queries > 0 ? later_queries : 0);
  }

  Sequences queries;
  Sequences keys;
  int64_t is_causal;
};

// Writes what LibTorch's fused attention adds to its scores. Without a bias one head stands for
// all, and so does one query unless the attention is causal.
struct AttentionMask {
  static constexpr const char* kName = "AttentionMask";

  void operator()(int64_t group, const auto& lane) const {
    lane.ShareRows(group, sight.keys.count * heads * queries, [&](int64_t row, const auto& team) {
      const auto [task, query] = Divide(row, queries);
      const auto [sequence, head] = Divide(task, heads);
      const int64_t length = sight.Keys(sequence, query);
      Share(team, 0, stride, [&](int64_t key) {
        out.Store(row * stride + key, key < length ? bias.At(head, query, key) : -kInfinity);
      });
    });
  }

  Sight sight;
  OffsetBias bias;
  Floats out;
  int64_t heads;
  int64_t queries;
  int64_t stride;
};

// Replaces the scores with the weights, Dropout(softmax(scale * scores + bias)), and with zeros for
// padding. It also replaces the weights' `gradients`, if there are any, with the scores'.
struct AttentionWeights {
  static constexpr const char* kName = "AttentionWeights";

  int64_t Rows() const { return sight.queries.count * heads * sight.queries.longest; }

  void operator()(int64_t group, const auto& lane) const {
    lane.ShareRows(group, Rows(), [&](int64_t row, const auto& team) { Weigh(row, team); });
  }

  void Weigh(int64_t row, const auto& team) const {
    const auto [task, query] = Divide(row, sight.queries.longest);
    const auto [sequence, head] = Divide(task, heads);
    const int64_t length = query < sight.queries.Length(sequence) ? sight.Keys(sequence, query) : 0;
    const int64_t first = row * stride;
    const auto score = [&](int64_t key) {
      return scores.Load(first + key) * static_cast<float>(scale) + bias.At(head, query, key);
    };
    const auto dropped = [&](float value, int64_t key) {
      return Dropped(value, row * sight.keys.longest + key, mask);
    };
    const auto given = [&](int64_t key) { return dropped(gradients.Load(first + key), key); };

    // The maximum passes over a NaN, which then reaches the sum.
    const auto larger = [](float a, float b) { return __builtin_fmaxf(a, b); };
    const float most = team.Reduce(length, -kInfinity, larger, score);
    const auto power = [&](int64_t key) { return Exp(score(key) - most); };
    const float share = 1 / team.Reduce(length, 0.F, kAdd, power);
    const bool has_gradients = gradients.data != nullptr;
    const float mean_given =
        share * team.Reduce(has_gradients ? length : 0, 0.F, kAdd,
                            [&](int64_t key) { return power(key) * given(key); });
    Share(team, 0, stride, [&](int64_t key) {
      const float weight = key < length ? power(key) * share : 0;
      scores.Store(first + key, dropped(weight, key));
      if (!has_gradients) return;
      const float of_score = key < length ? weight * (given(key) - mean_given) : 0;
      gradients.Store(first + key, of_score * static_cast<float>(scale));
    });
  }

  Sight sight;
  OffsetBias bias;
  Floats scores;
  Floats gradients;
  int64_t heads;
  int64_t stride;
  double scale;
  simd::DropoutMask mask;
};

// Sums the scores' gradients along each diagonal, into `out` [sequence, head, offset].
struct OffsetBiasGradient {
  static constexpr const char* kName = "OffsetBiasGradient";

  void operator()(int64_t group, const auto& lane) const {
    ShareElements(lane, group, size, [&](int64_t i) {
      const auto [task, offset] = Divide(i, queries + keys - 1);
      float sum = 0;
      for (int64_t query = 0; query < queries; ++query) {
        const int64_t key = offset + query - (queries - 1);
        if (key >= 0 && key < keys) sum += gradients.Load((task * queries + query) * stride + key);
      }
      out[i] = sum / static_cast<float>(scale);
    });
  }

  Floats gradients;
  float* out;
  int64_t size;
  int64_t queries;
  int64_t keys;
  int64_t stride;
  double scale;
};

}  // namespace lockstep::device
