#pragma once

#include <array>
#include <csignal>

namespace lockstep {

// While it lives, SIGTERM, SIGINT, SIGUSR1 and SIGHUP are noted instead of ending the process, and
// so is the death of the torchrun that started it. Processes forked meanwhile share the note, so a
// launcher passes nothing on. A later SIGINT does end the process.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool Received();

 private:
  std::array<struct sigaction, 5> earlier_{};
};

}  // namespace lockstep
