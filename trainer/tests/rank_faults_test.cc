// The train binary's ranks are killed, stopped and signalled in the middle of a run.
#include <absl/strings/str_cat.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "base/stopwatch.h"
#include "base/testing/scratch_folder.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;
using testing::ContainsRegex;

constexpr int kRanks = 3;
constexpr int kTimeout = 6;

class RankFault : public testing::Test {
 protected:
  // Orphans become children of this process, where the test can see them.
  RankFault() { PCHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0); }
  void TearDown() override { EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1) << "a process is left"; }

  pid_t Start(const std::string& name, const std::string& flag,
              std::vector<std::string> variables = {}) const {
    std::vector<std::string> words{"trainer/train",
                                   "--flagfile=trainer/testdata/tiny.flags",
                                   "--max_steps=1000000",
                                   "--log_every=1",
                                   absl::StrCat("--timeout=", kTimeout),
                                   "--out=" + out.string(),
                                   flag};
    const pid_t child = fork();
    if (child > 0) return child;
    const Descriptor log = Must(OpenFile(logs / name, O_WRONLY | O_CREAT));
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    for (std::string& variable : variables) putenv(variable.data());
    std::vector<char*> arguments(words.size() + 1);
    std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
    execv(arguments[0], arguments.data());
    _exit(EXIT_FAILURE);
  }

  // Returns the launcher, and then the ranks.
  std::vector<pid_t> Launch() const {
    std::vector<pid_t> processes{Start("launcher", absl::StrCat("--nproc=", kRanks))};
    AwaitSteps();
    std::ifstream children(
        absl::StrCat("/proc/", processes[0], "/task/", processes[0], "/children"));
    std::copy(std::istream_iterator<pid_t>(children), {}, std::back_inserter(processes));
    CHECK_EQ(processes.size(), 1 + kRanks);
    return processes;
  }

  // As on a cluster, with no launcher to help.
  std::vector<pid_t> StartApart() const {
    const int port = Must(ListenOnLoopback("127.0.0.1", 0)).port;
    std::vector<pid_t> ranks(kRanks);
    for (int rank = 0; rank < kRanks; ++rank) {
      ranks[rank] = Start(absl::StrCat(rank), "--nproc=0",
                          {absl::StrCat("RANK=", rank), absl::StrCat("WORLD_SIZE=", kRanks),
                           "MASTER_ADDR=127.0.0.1", absl::StrCat("MASTER_PORT=", port)});
    }
    AwaitSteps();
    return ranks;
  }

  void AwaitSteps() const {
    while (ReadFile(out / "metrics.jsonl").value_or("").find("\"step\":3,") == std::string::npos) {
      CHECK_EQ(waitpid(-1, nullptr, WNOHANG), 0) << "the run has ended; see " << logs;
      std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
  }

  // The exit code and what the process printed.
  std::string Outcome(pid_t process, const std::string& name) const {
    int status = 0;
    waitpid(process, &status, 0);
    std::cout << name << " ended " << since_fault.Seconds()
              << " s after the fault, with --timeout=" << kTimeout << "\n";
    return absl::StrCat("code ", WIFEXITED(status) ? WEXITSTATUS(status) : -1, ": ",
                        Must(ReadFile(logs / name)));
  }

  void Inflict(pid_t process, int signal) {
    PCHECK(kill(process, signal) == 0);
    since_fault.Lap();
  }

  void ExpectOthersToEnd(int victim, int signal, const std::string& message) {
    const std::vector<pid_t> ranks = StartApart();
    Inflict(ranks[victim], signal);
    for (int rank = 0; rank < kRanks; ++rank) {
      if (rank != victim)
        EXPECT_THAT(Outcome(ranks[rank], absl::StrCat(rank)),
                    ContainsRegex("^code 1: .*" + message));
    }
    // A stopped rank ends by itself as soon as it runs again.
    kill(ranks[victim], SIGCONT);
    waitpid(ranks[victim], nullptr, 0);
  }

  const fs::path out = ScratchFolder();
  const fs::path logs = ScratchFolder();
  Stopwatch since_fault;
};

TEST_F(RankFault, TheLauncherNamesAKilledRank) {
  const std::vector<pid_t> processes = Launch();
  Inflict(processes[2], SIGKILL);
  EXPECT_THAT(
      Outcome(processes[0], "launcher"),
      ContainsRegex(
          "^code 1: .*rank 1: ended by signal 9 .* at step [0-9]+, perhaps for lack of memory"));
}

TEST_F(RankFault, TheLauncherEndsAStoppedRank) {
  const std::vector<pid_t> processes = Launch();
  Inflict(processes[3], SIGSTOP);
  EXPECT_THAT(Outcome(processes[0], "launcher"),
              ContainsRegex("^code 1: .* at step [0-9]+: rank 2 stopped answering"));
}

TEST_F(RankFault, RanksDieWithTheirLauncher) {
  const std::vector<pid_t> processes = Launch();
  Inflict(processes[0], SIGKILL);
  for (const pid_t process : processes) EXPECT_EQ(waitpid(process, nullptr, 0), process);
}

TEST_F(RankFault, ASignalToTheLauncherPauses) {
  const std::vector<pid_t> processes = Launch();
  Inflict(processes[0], SIGTERM);
  EXPECT_THAT(Outcome(processes[0], "launcher"),
              ContainsRegex("^code 0: .*Paused by a signal, and saved as .*step-[0-9]+"));
}

TEST_F(RankFault, ASignalToOneRankPausesAll) {
  const std::vector<pid_t> ranks = StartApart();
  Inflict(ranks[2], SIGUSR1);
  EXPECT_THAT(Outcome(ranks[0], "0"), ContainsRegex("^code 0: .*Paused by a signal"));
  for (const int rank : {1, 2})
    EXPECT_THAT(Outcome(ranks[rank], absl::StrCat(rank)), ContainsRegex("^code 0: "));
}

TEST_F(RankFault, OthersNameAKilledRank) {
  ExpectOthersToEnd(1, SIGKILL, "rank 1 ended at step [0-9]+");
}
TEST_F(RankFault, OthersNameAKilledRankZero) {
  ExpectOthersToEnd(0, SIGKILL, "rank 0 ended at step [0-9]+");
}
TEST_F(RankFault, OthersNameAStoppedRank) {
  ExpectOthersToEnd(1, SIGSTOP, "at step [0-9]+: rank 1 stopped answering");
}
TEST_F(RankFault, OthersNameAStoppedRankZero) {
  ExpectOthersToEnd(0, SIGSTOP, "at step [0-9]+: rank 0 stopped answering");
}

}  // namespace
}  // namespace lockstep
