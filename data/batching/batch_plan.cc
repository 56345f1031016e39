#include "data/batching/batch_plan.h"

#include <algorithm>
#include <numeric>

namespace lockstep {
namespace {

std::vector<int64_t> Indices(size_t size) {
  std::vector<int64_t> indices(size);
  std::iota(indices.begin(), indices.end(), 0);
  return indices;
}

template <typename Key>
void SortBy(std::vector<int64_t>& examples, std::span<const Key> keys) {
  std::ranges::stable_sort(examples, {}, [&](int64_t example) { return keys[example]; });
}

std::vector<MicroBatch> Pack(std::span<const int64_t> order, std::span<const int64_t> lengths,
                             int64_t budget, int64_t max_examples) {
  std::vector<MicroBatch> packed;
  int64_t longest = 0;
  for (const int64_t example : order) {
    longest = std::max(longest, lengths[example]);
    if (packed.empty() || std::ssize(packed.back().examples) == max_examples ||
        longest * (std::ssize(packed.back().examples) + 1) > budget) {
      packed.emplace_back();
      longest = lengths[example];
    }
    packed.back().examples.push_back(example);
    packed.back().padded_length = longest * std::ssize(packed.back().examples);
  }
  return packed;
}

}  // namespace

std::vector<StepPlan> PlanEpoch(std::span<const int64_t> lengths, int64_t budget, int micro_batches,
                                RandomKey epoch_key, int64_t max_examples) {
  std::vector<int64_t> order = Indices(lengths.size());
  Shuffle(order, epoch_key.With("ties"));
  SortBy(order, lengths);

  // Each example moves by up to a few micro-batches' worth of places, so that it meets other
  // neighbours in each epoch. That adds little padding in a corpus of any size.
  constexpr double kReachInMicroBatches = 3;
  const RandomKey move_key = epoch_key.With("move");
  std::vector<double> places(order.size());
  for (int64_t place = 0; place < std::ssize(order); ++place) {
    const int64_t example = order[place];
    double reach = kReachInMicroBatches * budget / lengths[example];
    if (max_examples > 0) reach = std::min(reach, kReachInMicroBatches * max_examples);
    places[example] = place + reach * (move_key.With(example).Uniform() - 0.5);
  }
  SortBy<double>(order, places);

  std::vector<MicroBatch> packed = Pack(order, lengths, budget, max_examples);
  Shuffle(packed, epoch_key.With("order"));
  std::vector<StepPlan> steps;
  for (MicroBatch& micro_batch : packed) {
    if (steps.empty() || std::ssize(steps.back()) == micro_batches) steps.emplace_back();
    steps.back().push_back(std::move(micro_batch));
  }
  return steps;
}

std::vector<MicroBatch> PlanEvaluation(std::span<const int64_t> lengths, int64_t budget) {
  std::vector<int64_t> order = Indices(lengths.size());
  SortBy(order, lengths);
  return Pack(order, lengths, budget, /*max_examples=*/0);
}

std::vector<int64_t> PaddedLengths(std::span<const MicroBatch> micro_batches) {
  std::vector<int64_t> lengths(micro_batches.size());
  std::ranges::transform(micro_batches, lengths.begin(), &MicroBatch::padded_length);
  return lengths;
}

}  // namespace lockstep
