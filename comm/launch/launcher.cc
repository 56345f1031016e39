#include "comm/launch/launcher.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <iostream>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include "base/program/program.h"
#include "base/progress.h"
#include "base/status.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

// A rank's last words, in memory that it shares with the launcher.
struct Report {
  absl::StatusCode code;
  std::array<char, 1 << 18> message;  // Room for a list of 1,000 problems.
  Progress progress;
};

Report* own_report = nullptr;

void Flush() {
  std::cout.flush();
  std::cerr.flush();
  fflush(nullptr);
}

[[noreturn]] void RunRank(pid_t launcher, absl::FunctionRef<absl::Status()> body, Report& report) {
  if (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != launcher) _exit(EXIT_FAILURE);
  own_report = &report;
  process_progress = &report.progress;
  const absl::Status status = CatchExceptions(body);
  Flush();
  EndRank(status);
}

absl::Status Outcome(int wait_status, const Report& report) {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return absl::AbortedError(absl::StrCat(
        "ended by signal ", signal, " (", strsignal(signal), ")", report.progress.AtStep(),
        signal == SIGKILL ? ", perhaps for lack of memory" : ""));
  }
  if (report.code != absl::StatusCode::kOk) return {report.code, report.message.data()};
  if (WEXITSTATUS(wait_status) == EXIT_SUCCESS) return absl::OkStatus();
  return absl::AbortedError(
      absl::StrCat("exited with code ", WEXITSTATUS(wait_status), report.progress.AtStep()));
}

// Waits until all ranks have ended or one has failed, and removes those that ended.
absl::Status Supervise(std::map<pid_t, int>& ranks, const Report* reports,
                       std::chrono::milliseconds timeout) {
  constexpr std::chrono::milliseconds kPollPeriod(10);
  // A rank that has lost a peer may end before that peer does, whose error is the one to show.
  int polls_left = 50;
  absl::Status lost_peer;
  // With all ranks stopped, no watchdog runs. Counting polls leaves out the time for which this
  // process is stopped too, as by Ctrl-Z.
  std::set<pid_t> stopped;
  for (int64_t stopped_polls = 0; !ranks.empty() && polls_left > 0;) {
    const bool all_are_stopped = stopped.size() == ranks.size();
    stopped_polls = all_are_stopped ? stopped_polls + 1 : 0;
    if (stopped_polls * kPollPeriod > timeout) {
      return absl::DeadlineExceededError(absl::StrCat(
          "all ranks have been stopped for --timeout=", timeout.count() / 1e3, " seconds"));
    }
    int wait_status = 0;
    const pid_t pid =
        waitpid(-1, &wait_status,
                WUNTRACED | WCONTINUED | (lost_peer.ok() && !all_are_stopped ? 0 : WNOHANG));
    if (pid < 0 && errno != EINTR) return absl::ErrnoToStatus(errno, "cannot wait for the ranks");
    if (pid == 0) {
      polls_left -= lost_peer.ok() ? 0 : 1;
      std::this_thread::sleep_for(kPollPeriod);
    }
    stopped.erase(pid);
    if (WIFSTOPPED(wait_status) && ranks.contains(pid)) stopped.insert(pid);
    if (WIFSTOPPED(wait_status) || WIFCONTINUED(wait_status)) continue;
    const auto ended = ranks.extract(pid);
    if (!ended) continue;
    const int rank = ended.mapped();
    const absl::Status outcome = Outcome(wait_status, reports[rank]);
    if (!outcome.ok() && !absl::IsUnavailable(outcome))
      return At(absl::StrCat("rank ", rank), outcome);
    lost_peer.Update(outcome);
  }
  return lost_peer;
}

}  // namespace

absl::Status LaunchRanks(int count, absl::FunctionRef<absl::Status(const Rendezvous&)> rank_main,
                         std::chrono::milliseconds timeout) {
  Rendezvous rendezvous{.size = count};
  ASSIGN_OR_RETURN(const Listener listener, ListenOnLoopback(rendezvous.host, 0));
  rendezvous.port = listener.port;
  rendezvous.listener = listener.socket.get();

  const size_t bytes = count * sizeof(Report);
  void* shared = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) return absl::ErrnoToStatus(errno, "cannot map memory for the ranks");
  auto* reports = static_cast<Report*>(shared);

  Flush();  // Or each rank would print what is still buffered.
  const pid_t launcher = getpid();
  std::map<pid_t, int> ranks;
  absl::Status status;
  for (int rank = 0; rank < count && status.ok(); ++rank) {
    rendezvous.rank = rendezvous.local_rank = rank;
    const pid_t pid = fork();
    if (pid == 0) RunRank(launcher, [&] { return rank_main(rendezvous); }, reports[rank]);
    if (pid > 0) {
      ranks[pid] = rank;
    } else {
      status = absl::ErrnoToStatus(errno, absl::StrCat("cannot start rank ", rank));
    }
  }
  if (status.ok()) status = Supervise(ranks, reports, timeout);
  for (const auto& [pid, rank] : ranks) kill(pid, SIGKILL);
  for (const auto& [pid, rank] : ranks) waitpid(pid, nullptr, 0);
  munmap(shared, bytes);
  return status;
}

void EndRank(const absl::Status& status) {
  static std::mutex only_one_thread;
  only_one_thread.lock();
  if (own_report != nullptr) {
    own_report->code = status.code();
    status.message().copy(own_report->message.data(), own_report->message.size() - 1);
  } else {
    // Not through a stream, whose lock a stuck thread may hold.
    std::ignore =
        WriteAll(Descriptor(STDERR_FILENO), "", absl::StrCat("error: ", status.message(), "\n"));
  }
  // Exit handlers are the launcher's to run, and other threads may still be at work.
  _exit(status.ok() ? EXIT_SUCCESS : EXIT_FAILURE);
}

}  // namespace lockstep
