// How ranks are started, find each other and choose a backend.
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <iostream>
#include <set>
#include <thread>

#include "base/program/whole_lines.h"
#include "base/status.h"
#include "base/testing/scratch_folder.h"
#include "comm/backends/meeting.h"
#include "comm/job.h"
#include "comm/launch/launcher.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

using std::chrono::seconds;
using testing::Each;
using testing::FieldsAre;

absl::Status Barrier(Communicator& communicator) { return communicator.StartBarrier()->Wait(); }

// From words such as "RANK=1".
absl::StatusOr<std::optional<Rendezvous>> Parse(std::string_view words) {
  std::map<std::string, std::string> variables;
  for (const std::string_view word : absl::StrSplit(words, ' '))
    variables.insert(absl::StrSplit(word, '='));
  return RendezvousFromEnvironment([&](const char* name) {
    return variables.contains(name) ? variables[name].c_str() : nullptr;
  });
}

auto Place(std::string_view words) {
  const Rendezvous found = Must(Parse(words)).value();
  return std::tuple(found.rank, found.size, found.local_rank, found.host);
}

const std::string kSlurm =
    "SLURM_PROCID=5 SLURM_NTASKS=64 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_JOB_ID=77 "
    "SLURM_STEP_ID=0 SLURM_STEP_NODELIST=gpu-a[08-11,15]-ib[2,3],login ENVIRONMENT=BATCH";
const std::string kMpi =
    "OMPI_COMM_WORLD_RANK=3 OMPI_COMM_WORLD_SIZE=4 OMPI_COMM_WORLD_LOCAL_RANK=0 PMIX_NAMESPACE=a";

TEST(Environment, RankWinsOverOpenMpiAndThatOverSlurm) {
  EXPECT_THAT(Place(kSlurm), FieldsAre(5, 8, 1, "gpu-a08-ib2"));
  EXPECT_THAT(Place(kSlurm + " MASTER_ADDR=head " + kMpi), FieldsAre(3, 4, 0, "head"));
  EXPECT_THAT(Place(kSlurm + " MASTER_ADDR=head MASTER_PORT=9 RANK=2 WORLD_SIZE=3 " + kMpi),
              FieldsAre(2, 3, 2, "head"));
  EXPECT_THAT(Place("SLURM_PROCID=1 SLURM_NTASKS=2 MASTER_ADDR=head MASTER_PORT=9"),
              FieldsAre(1, 2, 1, "head"));
}

TEST(Environment, AJobOnOneMachineMeetsOnLoopback) {
  EXPECT_EQ(std::get<3>(Place(kSlurm + " SLURM_STEP_NUM_NODES=1")), "127.0.0.1");
  EXPECT_EQ(std::get<3>(Place(kMpi + " OMPI_COMM_WORLD_LOCAL_SIZE=4")), "127.0.0.1");
  EXPECT_EQ(
      std::get<3>(Place("RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=2 MASTER_ADDR=head MASTER_PORT=9")),
      "127.0.0.1");
}

TEST(Environment, MpichsVariablesMakeARank) {
  EXPECT_THAT(Place("PMI_RANK=1 PMI_SIZE=2 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2"),
              FieldsAre(1, 2, 1, "127.0.0.1"));
  EXPECT_THAT(Parse("PMI_RANK=1 PMI_SIZE=2"), FailsWith("sets PMI_RANK but not MASTER_ADDR"));
  EXPECT_THAT(Place("PMI_RANK=5 PMI_SIZE=8 " + kSlurm), FieldsAre(5, 8, 1, "gpu-a08-ib2"));
}

TEST(Job, EndsWhenAllRanksStayStopped) {
  EXPECT_THAT(LaunchRanks(
                  2, [](const Rendezvous&) { return absl::ErrnoToStatus(raise(SIGSTOP), ""); },
                  std::chrono::milliseconds(200)),
              FailsWith("all ranks have been stopped"));
}

TEST(Job, TheFingerprintHasWhatChangesTheKernels) {
  setenv("MKL_CBWR", "COMPATIBLE", 1);
  EXPECT_THAT(KernelFingerprint(at::kCPU), testing::EndsWith(", MKL_CBWR=COMPATIBLE"));
  unsetenv("MKL_CBWR");
}

TEST(Job, LeavesNoFileOfOpenMp) {
  EXPECT_THAT(RunJob({.nproc = 2, .device = "cpu"}, {},
                     [](Communicator&) {
                       at::ones(100'000).sum();
                       const std::string file =
                           absl::StrCat("/dev/shm/__KMP_REGISTERED_LIB_", getpid(), "_", getuid());
                       return Exists(file) ? absl::UnknownError(file) : absl::OkStatus();
                     }),
              IsOk());
}

TEST(Environment, EachSlurmStepHasItsOwnPort) {
  const auto port = [](const std::string& first) {
    return Must(Parse(first + " " + kSlurm))->port;
  };
  EXPECT_EQ(port("SLURM_PROCID=0"), port("SLURM_PROCID=1"));
  EXPECT_NE(port("SLURM_STEP_ID=0"), port("SLURM_STEP_ID=1"));
  EXPECT_EQ(port("MASTER_PORT=9"), 9);
}

TEST(Environment, ABatchShellOrASingleTaskIsNoRank) {
  for (const char* words : {"PATH=/bin", "SLURM_PROCID=0 SLURM_NTASKS=8 ENVIRONMENT=BATCH",
                            "SLURM_PROCID=0 SLURM_NTASKS=8 SLURM_STEP_ID=4294967290",
                            "SLURM_PROCID=0 SLURM_NTASKS=4 SLURM_STEP_ID=0 SLURM_PTY_PORT=9",
                            "SLURM_PROCID=0 SLURM_NTASKS=1 MASTER_PORT=9"})
    EXPECT_FALSE(Must(Parse(words))) << words;
}

TEST(Environment, APartialSetIsAnError) {
  EXPECT_THAT(Parse("RANK=0"), FailsWith("sets RANK but not WORLD_SIZE, MASTER_ADDR, MASTER_PORT"));
  EXPECT_THAT(Parse("RANK=0 " + kSlurm), FailsWith("sets RANK but not WORLD_SIZE"));
  EXPECT_THAT(Parse("WORLD_SIZE=2"), FailsWith("sets WORLD_SIZE but not RANK"));
  EXPECT_THAT(Parse("SLURM_PROCID=1"), FailsWith("sets SLURM_PROCID but not SLURM_NTASKS"));
  EXPECT_THAT(Parse(kMpi), FailsWith("sets OMPI_COMM_WORLD_RANK but not MASTER_ADDR"));
  EXPECT_THAT(Parse("WORLD_SIZE=2 " + kSlurm), FailsWith("but SLURM_STEP_NUM_TASKS is 8"));
  EXPECT_THAT(Parse("SLURM_PROCID=8 " + kSlurm), FailsWith("expected a number from 0 to 7"));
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

int FreePort() { return Must(ListenOnLoopback("127.0.0.1", 0)).port; }

// Starts processes that know of each other through the environment alone.
absl::Status RunFromEnvironment(absl::FunctionRef<absl::Status(int rank)> body,
                                std::vector<int> ranks = {0, 1}, int size = 2,
                                int port = FreePort()) {
  return LaunchRanks(ranks.size(), [&](const Rendezvous& process) {
    setenv("RANK", std::to_string(ranks[process.rank]).c_str(), 1);
    setenv("WORLD_SIZE", std::to_string(size).c_str(), 1);
    setenv("MASTER_ADDR", "localhost", 1);
    setenv("MASTER_PORT", std::to_string(port).c_str(), 1);
    return body(ranks[process.rank]);
  });
}

// This is how rank 0 ends: it sends a tick and its verdict, and leaves a report unread.
TEST(Sockets, TheLastWordsArriveThoughAReportIsUnread) {
  const Listener listener = Must(ListenOnLoopback("127.0.0.1", 0));
  const Descriptor follower = Must(Connect("127.0.0.1", absl::StrCat(listener.port), seconds(5)));
  Descriptor leader = Accept(listener.socket);
  const auto say = [](const Descriptor& socket, std::string_view text) {
    ASSERT_THAT(WriteAll(socket, "", text), IsOk());
  };
  const auto hear = [](const Descriptor& socket, size_t size) {
    std::string text(size, ' ');
    recv(socket.get(), text.data(), size, MSG_WAITALL);
    return text;
  };
  // TCP starts to delay its acknowledgements once the two ends have taken turns.
  for (int turn = 0; turn < 4; ++turn) {
    say(leader, ".");
    hear(follower, 1);
    say(follower, "report");
    hear(leader, 6);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  say(follower, "report");
  say(leader, ".");
  say(leader, "verdict");
  leader = Descriptor();
  EXPECT_EQ(hear(follower, 8), ".verdict");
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
    return RunJob({}, {.identity = {{"data", std::to_string(rank)}}}, Barrier);
  };
  EXPECT_THAT(RunFromEnvironment(run), FailsWith("ranks 0 and 1 differ in their data"));
}

TEST(Job, NeverFallsBackFromWhatWasAskedFor) {
  setenv("CUDA_VISIBLE_DEVICES", "", 1);
  EXPECT_THAT(RunJob({.device = "cuda"}, {}, Barrier), FailsWith("--device=cuda, but"));
  EXPECT_THAT(RunJob({.backend = "nccl"}, {}, Barrier), FailsWith("needs --device=cuda"));
  EXPECT_THAT(RunJob({.backend = "mpi"}, {}, Barrier),
              FailsWith("choose one of auto, shm, gloo, nccl"));
}

TEST(Job, TooFewRanksSayHowManyCame) {
  const auto expect = [](const std::string& message, std::vector<int> ranks) {
    const auto run = [&](int) {
      const absl::Status status = RunJob({.timeout = seconds(2)}, {}, Barrier);
      return testing::Value(status, FailsWith(message)) ? absl::OkStatus() : At("other", status);
    };
    EXPECT_THAT(RunFromEnvironment(run, std::move(ranks), 4), IsOk());
  };
  expect("only 2 of 4 ranks came within --timeout=2 seconds; ranks 1, 3 did not", {0, 2});
  expect("rank 0 of 4 did not come within --timeout=2 seconds: cannot reach", {1, 2});
}

TEST(Job, ATakenPortIsNamed) {
  const Listener other = Must(ListenOnLoopback("127.0.0.1", 0));
  EXPECT_THAT(RunFromEnvironment([](int) { return RunJob({}, {}, Barrier); }, {0}, 2, other.port),
              FailsWith("choose another MASTER_PORT: cannot listen on localhost:"));
}

TEST(Job, TwoOnOneMachineCoexist) {
  const std::filesystem::path folder = ScratchFolder();
  const auto run = [&](const Rendezvous& job) {
    return RunJob({.nproc = 2}, {}, [&](Communicator& communicator) {
      if (communicator.rank() == 0) Must(WriteFile(folder / absl::StrCat(job.rank), ""));
      while (!exists(folder / absl::StrCat(1 - job.rank))) usleep(1000);
      const std::string name = absl::StrCat("job ", job.rank);
      CHECK(testing::Value(Must(communicator.AllGatherBytes(name)), Each(name)));
      return absl::OkStatus();
    });
  };
  EXPECT_THAT(LaunchRanks(2, run), IsOk());
}

// As under torchrun, a process that is no rank serves the store. Its count of restarts differs
// between machines, so it is of no use.
TEST(Job, ARestartOnTheAgentsStoreReadsNoStaleKeys) {
  const auto agent = [](const Rendezvous& own) {
    const Meeting server = Must(Meet(own, seconds(60)));
    setenv("TORCHELASTIC_USE_AGENT_STORE", "True", 1);
    const auto start = [&](std::vector<int> ranks, int late_rank, seconds timeout) {
      const auto run = [&](int rank) {
        if (rank == late_rank) usleep(300'000);
        return RunJob({.device = "cpu", .backend = "gloo", .timeout = timeout}, {}, Barrier);
      };
      return RunFromEnvironment(run, std::move(ranks), 3, own.port);
    };
    CHECK(testing::Value(start({0, 1}, -1, seconds(1)), FailsWith("--timeout=1 ")));
    absl::Status status;
    for (const int late_rank : {0, 0, 2}) status.Update(start({0, 1, 2}, late_rank, seconds(60)));
    return status;
  };
  EXPECT_THAT(LaunchRanks(1, agent), IsOk());
}

// What `body` wrote to standard output and error, through one pipe.
std::string OutputOf(int processes, absl::FunctionRef<absl::Status(int process)> body) {
  std::array<int, 2> ends{};
  PCHECK(pipe(ends.data()) == 0);
  const Descriptor reading(ends[0]);
  Descriptor writing(ends[1]);
  const std::filesystem::path file = ScratchFolder() / "output";
  Must(LaunchRanks(processes + 1, [&](const Rendezvous& process) {
    if (process.rank == processes) {
      writing = Descriptor();
      // The test itself holds the pipe open, so the writers mark their ends.
      std::string text;
      for (char byte = 0; processes > 0 && read(reading.get(), &byte, 1) == 1;)
        byte == '\0' ? void(--processes) : text.push_back(byte);
      return WriteFile(file, text);
    }
    dup2(writing.get(), STDOUT_FILENO);
    dup2(writing.get(), STDERR_FILENO);
    const absl::Status status = body(process.rank);
    std::cout << '\0' << std::flush;
    return status;
  }));
  return Must(ReadFile(file));
}

TEST(Job, LinesOfSeveralRanksStayWhole) {
  const std::string output = OutputOf(3, [](int process) {
    WriteWholeLines();
    const std::string word(50, 'a' + process);
    std::string paragraph;
    for (int line = 0; line < 1000; ++line) {
      std::cout << word << word << '\n';
      std::cerr << word << word << "\n";
      absl::StrAppend(&paragraph, word, word, "\n");
    }
    std::cerr << paragraph;
    return absl::OkStatus();
  });
  std::map<std::string, int> counts;
  for (const std::string_view line : absl::StrSplit(output, '\n', absl::SkipEmpty()))
    ++counts[std::string(line)];
  EXPECT_THAT(counts, Each(testing::Pair(testing::SizeIs(100), 3000)));
  EXPECT_EQ(counts.size(), 3);
}

absl::Status PrintBackend(Communicator& communicator) {
  if (communicator.rank() == 0) std::cout << "backend " << communicator.backend() << '\n';
  return absl::OkStatus();
}

TEST(Job, SharedMemoryIsTheDefaultAndGlooStandsInWhenItIsTooSmall) {
  const auto run = [](int64_t buffer_bytes) {
    return OutputOf(1, [&](int) {
      const rlimit limit{100 << 20, 100 << 20};
      PCHECK(setrlimit(RLIMIT_FSIZE, &limit) == 0);
      return RunJob({.nproc = 2, .device = "cpu"}, {.buffer_bytes_per_rank = buffer_bytes},
                    PrintBackend);
    });
  };
  EXPECT_THAT(run(10 << 20), testing::EndsWith("backend shm\n"));
  EXPECT_THAT(run(60 << 20),
              testing::ContainsRegex("using Gloo.*too small for 153 MiB.*backend gloo"));
}

}  // namespace
}  // namespace lockstep
