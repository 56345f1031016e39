#include "comm/job.h"

#include <sys/wait.h>

#include <csignal>

#include "base/progress.h"
#include "comm/deal.h"
#include "comm/map_in_order.h"
#include "comm/on_ranks.h"

namespace lockstep {
namespace {

using testing::ElementsAre;

absl::Status Meet(Communicator& communicator) { return communicator.StartBarrier()->Wait(); }

TEST(Deal, BalancesTheCost) {
  const std::vector<int64_t> costs{3, 9, 3, 3};
  EXPECT_THAT(Deal(costs, 0, 2), ElementsAre(1));
  EXPECT_THAT(Deal(costs, 1, 2), ElementsAre(0, 2, 3));
  EXPECT_THAT(Deal(costs, 4, 5), ElementsAre());
}

TEST(MapInOrder, ComputesEachPieceOnceAndKeepsItsBits) {
  constexpr int kPieces = 100;
  int computed = 0;
  for (const Json& count : OnRanks(3, [](Communicator& communicator) {
         int mine = 0;
         const auto results =
             Must(MapInOrder(communicator, std::vector<int64_t>(kPieces, 1), [&](int64_t piece) {
               ++mine;
               return Json(piece / 7.0);
             }));
         for (int piece = 0; piece < kPieces; ++piece) EXPECT_EQ(results[piece], piece / 7.0);
         return mine;
       })) {
    computed += count.get<int>();
  }
  EXPECT_EQ(computed, kPieces);
}

// Rank 0 waits in a collective, rank 1 does `fault`, and rank 2 never comes back.
absl::Status RunWithFault(std::chrono::seconds timeout, absl::FunctionRef<absl::Status()> fault) {
  const absl::Status status =
      RunJob({.nproc = 3, .timeout = timeout}, {}, [&](Communicator& communicator) {
        if (communicator.rank() == 1) return fault();
        if (communicator.rank() == 2) pause();
        return Meet(communicator);
      });
  EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a rank is left";
  return status;
}

TEST(Job, WhenOneRankFailsAllEnd) {
  const std::chrono::hours never(1);
  EXPECT_THAT(RunWithFault(never, [] { return absl::DataLossError("bad disk"); }),
              FailsWith("rank 1: bad disk"));
  EXPECT_THAT(RunWithFault(never, []() -> absl::Status { throw std::runtime_error("thrown"); }),
              FailsWith("rank 1: thrown"));
  EXPECT_THAT(RunWithFault(never, [] { return absl::ErrnoToStatus(raise(SIGKILL), ""); }),
              FailsWith("rank 1: ended by signal 9"));
  EXPECT_THAT(
      RunWithFault(std::chrono::seconds(5), [] { return absl::ErrnoToStatus(raise(SIGSTOP), ""); }),
      FailsWith("no progress for --timeout=5 seconds: rank 1 stopped answering"));
}

TEST(Job, ARankThatIsStuckIsNamedAndOneThatIsSlowIsAwaited) {
  const auto run = [](bool progresses) {
    return RunJob({.nproc = 2, .timeout = std::chrono::seconds(3)}, {},
                  [&](Communicator& communicator) {
                    for (int i = 0; communicator.rank() == 1 && (i < 50 || !progresses); ++i) {
                      std::this_thread::sleep_for(std::chrono::milliseconds(100));
                      if (progresses) NoteProgress();
                    }
                    return Meet(communicator);
                  });
  };
  EXPECT_THAT(run(true), IsOk());
  EXPECT_THAT(run(false), FailsWith("rank 1 got stuck"));
}

}  // namespace
}  // namespace lockstep
