#include "trainer/stop_signals.h"

#include <glog/logging.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <string_view>

namespace lockstep {
namespace {

constexpr std::array kSignals{SIGTERM, SIGINT, SIGUSR1, SIGHUP, SIGPIPE};

// When the first signal came, in milliseconds of a steady clock; 0 before it.
std::atomic<int64_t>* received = nullptr;

void Note(int signal) {
  const int error = errno;
  const int64_t now =
      std::chrono::steady_clock::now().time_since_epoch() / std::chrono::milliseconds(1);
  if (int64_t first = 0; received->compare_exchange_strong(first, now)) {
    constexpr std::string_view kMessage = "\nsignalled: saving and pausing after this step\n";
    std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  } else if (signal == SIGINT && now - first > 1000) {
    // Sooner than that, it is the same one: a wrapper may pass it on to a process that had it too.
    std::signal(SIGINT, SIG_DFL);
    raise(SIGINT);
  }
  errno = error;
}

}  // namespace

StopSignals::StopSignals() {
  CHECK(received == nullptr);
  void* shared =
      mmap(nullptr, sizeof *received, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  PCHECK(shared != MAP_FAILED);
  received = new (shared) std::atomic<int64_t>(0);
  for (size_t i = 0; i < kSignals.size(); ++i) {
    struct sigaction action{};
    // The signal that stops the run may also end the `tee` that reads its output.
    action.sa_handler = kSignals[i] == SIGPIPE ? SIG_IGN : Note;
    action.sa_flags = SA_RESTART;
    PCHECK(sigaction(kSignals[i], &action, &earlier_[i]) == 0);
    // nohup asks that a hangup change nothing.
    if (kSignals[i] == SIGHUP && earlier_[i].sa_handler == SIG_IGN) std::signal(SIGHUP, SIG_IGN);
  }
  // SIGUSR1 kills torchrun, which passes nothing on to its ranks.
  if (std::getenv("TORCHELASTIC_RUN_ID") != nullptr) prctl(PR_SET_PDEATHSIG, SIGTERM);
}

StopSignals::~StopSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  munmap(std::exchange(received, nullptr), sizeof *received);
}

bool StopSignals::Received() { return received != nullptr && *received != 0; }

}  // namespace lockstep
