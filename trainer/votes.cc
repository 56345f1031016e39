#include "trainer/votes.h"

#include <glog/logging.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <string_view>

namespace lockstep {
namespace {

constexpr std::array kSignals{SIGTERM, SIGINT, SIGUSR1};

std::atomic<bool>* received = nullptr;

void Note(int) {
  if (received->exchange(true)) return;
  constexpr std::string_view kMessage = "\nsignalled: saving and pausing after this step\n";
  const int error = errno;
  std::ignore = write(STDERR_FILENO, kMessage.data(), kMessage.size());
  errno = error;
}

}  // namespace

StopSignals::StopSignals() {
  CHECK(received == nullptr);
  void* shared =
      mmap(nullptr, sizeof *received, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  PCHECK(shared != MAP_FAILED);
  received = new (shared) std::atomic<bool>(false);
  for (size_t i = 0; i < kSignals.size(); ++i) {
    struct sigaction action{};
    action.sa_handler = Note;
    action.sa_flags = SA_RESTART | (kSignals[i] == SIGINT ? SA_RESETHAND : 0);
    PCHECK(sigaction(kSignals[i], &action, &earlier_[i]) == 0);
  }
}

StopSignals::~StopSignals() {
  for (size_t i = 0; i < kSignals.size(); ++i) sigaction(kSignals[i], &earlier_[i], nullptr);
  munmap(std::exchange(received, nullptr), sizeof *received);
}

bool StopSignals::Received() { return received != nullptr && *received; }

}  // namespace lockstep
