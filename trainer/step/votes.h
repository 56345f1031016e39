// Clocks and signals differ between ranks, so they act only as votes in a step's collective.
#pragma once

namespace lockstep {

// One rank's vote is enough.
struct Votes {
  bool signal = false;
  bool time_limit = false;
  bool checkpoint = false;
};

}  // namespace lockstep
