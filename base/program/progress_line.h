// Tells the user on standard error how far a long piece of work has come.
#pragma once

#include "base/stopwatch.h"

namespace lockstep {

// It is silent for the first seconds. Then it keeps one line up to date on a terminal, and
// elsewhere writes a line every half minute.
class ProgressLine {
 public:
  explicit ProgressLine(bool is_on) : is_on_(is_on) {}
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  // `share` is the part of the work that is done, from 0 to 1.
  void Show(double share);

 private:
  bool is_on_;
  bool is_on_screen_ = false;
  double next_seconds_ = 5;
  Stopwatch stopwatch_;
};

}  // namespace lockstep
