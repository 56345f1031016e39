#include <numeric>

#include "base/status_matchers.h"
#include "data/batch_plan.h"
#include "data/prefetcher.h"

namespace lockstep {
namespace {

std::vector<int64_t> Lengths(int64_t size, RandomKey key) {
  std::vector<int64_t> lengths(size);
  for (int64_t i = 0; i < size; ++i) lengths[i] = 1 + key.With(i).Below(100);
  return lengths;
}

TEST(PlanEpoch, UsesEachExampleOnceWithinTheBudget) {
  for (int seed = 0; seed < 300; ++seed) {
    const RandomKey key(seed);
    const std::vector<int64_t> lengths = Lengths(1 + key.With("size").Below(200), key);
    const int64_t budget = 1 + key.With("budget").Below(500);
    const int micro_batches = 1 + key.With("micro").Below(9);
    const std::vector<StepPlan> steps = PlanEpoch(lengths, budget, micro_batches, key);
    std::vector<int> uses(lengths.size());
    for (const StepPlan& step : steps) {
      EXPECT_TRUE(std::ssize(step) == micro_batches || &step == &steps.back());
      for (const MicroBatch& micro_batch : step) {
        int64_t longest = 0;
        for (const int64_t example : micro_batch.examples) {
          ++uses[example];
          longest = std::max(longest, lengths[example]);
        }
        EXPECT_EQ(micro_batch.padded_length, longest * std::ssize(micro_batch.examples));
        EXPECT_TRUE(micro_batch.padded_length <= budget || micro_batch.examples.size() == 1);
      }
    }
    EXPECT_THAT(uses, testing::Each(1));
  }
}

TEST(PlanEpoch, FollowsItsKeyAndPadsLittle) {
  const std::vector<int64_t> lengths = Lengths(2000, RandomKey(0));
  const std::vector<StepPlan> steps = PlanEpoch(lengths, 500, 4, RandomKey(1));
  EXPECT_EQ(steps, PlanEpoch(lengths, 500, 4, RandomKey(1)));
  EXPECT_NE(steps, PlanEpoch(lengths, 500, 4, RandomKey(2)));
  int64_t padded = 0;
  for (const StepPlan& step : steps) {
    for (const MicroBatch& micro_batch : step) padded += micro_batch.padded_length;
  }
  EXPECT_LT(padded, 1.05 * std::reduce(lengths.begin(), lengths.end()));
}

TEST(Prefetcher, KeepsOrderUpToAnException) {
  Prefetcher<int> numbers(2, [next = 0]() mutable -> Prefetcher<int>::Result {
    if (next == 50) throw std::runtime_error("broken");
    return next++;
  });
  for (int i = 0; i < 50; ++i) EXPECT_EQ(Must(numbers.Next()), i);
  EXPECT_THAT(numbers.Next(), FailsWith("broken"));
}

TEST(Prefetcher, StaysWithinItsDepthAndStopsWhenDropped) {
  int produced = 0;
  {
    Prefetcher<int> endless(2, [&]() -> Prefetcher<int>::Result { return produced++; });
    EXPECT_EQ(Must(endless.Next()), 0);
  }
  EXPECT_LE(produced, 3);
}

}  // namespace
}  // namespace lockstep
