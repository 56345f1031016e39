#include <latch>
#include <numeric>

#include "base/testing/status_matchers.h"
#include "data/batching/batch_plan.h"
#include "data/batching/worker_pool.h"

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

TEST(WorkerPool, GivesEachJobsResultOrException) {
  WorkerPool pool(3);
  std::vector<std::future<int>> results(50);
  for (int i = 0; i < 50; ++i)
    results[i] = pool.Start([i] { return i == 20 ? throw std::runtime_error("broken") : i; });
  EXPECT_THROW(results[20].get(), std::runtime_error);
  for (int i = 21; i < 50; ++i) EXPECT_EQ(results[i].get(), i);
}

TEST(WorkerPool, RunsAsManyJobsAtOnceAsItHasThreads) {
  std::latch all_running(3);
  WorkerPool pool(3);
  const auto meet = [&] { all_running.arrive_and_wait(); };
  pool.Start(meet);
  pool.Start(meet);
  EXPECT_EQ(pool.Start(meet).wait_for(std::chrono::seconds(30)), std::future_status::ready);
}

TEST(WorkerPool, DropsTheJobsThatHaveNotStarted) {
  std::future<void> never = WorkerPool(0).Start([] {});
  EXPECT_THROW(never.get(), std::future_error);
}

}  // namespace
}  // namespace lockstep
