// Clocks and signals differ between ranks, so they act only as votes in a step's collective.
#pragma once

#include <array>
#include <csignal>

namespace lockstep {

// One rank's vote is enough.
struct Votes {
  bool signal = false;
  bool time_limit = false;
  bool checkpoint = false;
};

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
