#pragma once

#include <array>
#include <csignal>

namespace lockstep {

// While it lives, SIGTERM, SIGINT and SIGUSR1 are noted instead of ending the process. Processes
// forked meanwhile share the note, so a launcher passes nothing on. A later SIGINT does end it.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  ~StopSignals();

  static bool Received();

 private:
  std::array<struct sigaction, 4> earlier_{};
};

}  // namespace lockstep
