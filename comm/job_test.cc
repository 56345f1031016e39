#include "comm/job.h"

#include <absl/strings/str_split.h>
#include <sys/wait.h>

#include <csignal>
#include <set>

#include "base/progress.h"
#include "comm/deal.h"
#include "comm/launcher.h"
#include "comm/map_in_order.h"
#include "comm/on_ranks.h"

namespace lockstep {
namespace {

using testing::Each;
using testing::ElementsAre;

absl::Status Meet(Communicator& communicator) { return communicator.AllGather("").status(); }

TEST(Communicator, SumsAndGathers) {
  for (const int ranks : {1, 3}) {
    OnRanks(ranks, [&](Communicator& communicator) {
      for (const at::ScalarType type : {at::kLong, at::kFloat, at::kBFloat16}) {
        const at::Tensor values = at::full({1000}, communicator.rank() + 1, type);
        Must(communicator.StartSum(values)->Wait());
        EXPECT_TRUE(values.equal(at::full({1000}, ranks * (ranks + 1) / 2, type)));
      }
      const auto gathered = Must(communicator.AllGather(std::string(communicator.rank(), '\0')));
      for (int rank = 0; rank < ranks; ++rank)
        EXPECT_EQ(gathered.at(rank), std::string(rank, '\0'));
      return Json();
    });
  }
}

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

// The addresses, as /proc writes them, on which this process listens.
std::vector<std::string> ListeningAddresses() {
  std::set<std::string> files;
  for (std::error_code ignored;
       const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    files.insert(std::filesystem::read_symlink(entry, ignored));
  }
  std::vector<std::string> addresses;
  for (const char* table : {"/proc/self/net/tcp", "/proc/self/net/tcp6"}) {
    for (const std::string_view line : absl::StrSplit(ReadFile(table).value_or(""), '\n')) {
      const std::vector<std::string> fields = absl::StrSplit(line, ' ', absl::SkipEmpty());
      if (fields.size() > 9 && fields[3] == "0A" && files.contains("socket:[" + fields[9] + "]")) {
        addresses.push_back(fields[1].substr(0, fields[1].find(':')));
      }
    }
  }
  return addresses;
}

absl::Status CheckLoopback(Communicator&) {
  const std::vector<std::string> addresses = ListeningAddresses();
  const bool only_loopback = !addresses.empty() && testing::Value(addresses, Each("0100007F"));
  return only_loopback ? absl::OkStatus() : absl::UnknownError(testing::PrintToString(addresses));
}

TEST(Job, ListensOnLoopbackOnly) { EXPECT_THAT(RunJob({.nproc = 2}, {}, CheckLoopback), IsOk()); }

TEST(Job, ANamedBackendIsUsedEvenByOneRank) {
  EXPECT_THAT(RunJob({.nproc = 1, .device = "cpu", .backend = "gloo"}, {}, CheckLoopback), IsOk());
}

// Starts two processes that know of each other through the environment alone.
absl::Status RunFromEnvironment(absl::FunctionRef<absl::Status(int rank)> body) {
  const int port = Must(ListenOnLoopback("127.0.0.1", 0)).port;
  return LaunchRanks(2, [&](const Rendezvous& process) {
    setenv("RANK", std::to_string(process.rank).c_str(), 1);
    setenv("WORLD_SIZE", "2", 1);
    setenv("MASTER_ADDR", "localhost", 1);
    setenv("MASTER_PORT", std::to_string(port).c_str(), 1);
    return body(process.rank);
  });
}

TEST(Job, TakesItsRankFromTheEnvironment) {
  EXPECT_THAT(RunFromEnvironment([](int rank) {
                return RunJob({}, {}, [&](Communicator& communicator) {
                  CHECK(communicator.rank() == rank && communicator.size() == 2);
                  return CheckLoopback(communicator);
                });
              }),
              IsOk());
}

TEST(Job, StopsRanksThatDiffer) {
  const auto run = [](int rank) {
    return RunJob({}, {.identity = {{"data", std::to_string(rank)}}}, Meet);
  };
  EXPECT_THAT(RunFromEnvironment(run), FailsWith("ranks 0 and 1 differ in their data"));
}

TEST(Job, APartialEnvironmentIsAnError) {
  EXPECT_THAT(RendezvousFromEnvironment(
                  [](std::string_view name) { return name == "RANK" ? "0" : nullptr; }),
              FailsWith("sets RANK but not WORLD_SIZE, MASTER_ADDR, MASTER_PORT"));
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

TEST(Job, NeverFallsBackFromWhatWasAskedFor) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  EXPECT_THAT(RunJob({.device = "cuda"}, {}, Meet), FailsWith("--device=cuda, but"));
  EXPECT_THAT(RunJob({.backend = "nccl"}, {}, Meet), FailsWith("needs --device=cuda"));
  EXPECT_THAT(RunJob({.backend = "mpi"}, {}, Meet), FailsWith("choose one of auto, gloo, nccl"));
}

}  // namespace
}  // namespace lockstep
