// What a step did.
#pragma once

#include <string>
#include <vector>

#include "eval/losses.h"
#include "trainer/step/position.h"

namespace lockstep {

// Clocks and signals differ between ranks, so they act only as votes in a step's collective. One
// rank's vote is enough.
struct Votes {
  bool signal = false;
  bool time_limit = false;
  bool checkpoint = false;
  bool failure = false;  // The task has thrown a ResumableError.
};

// These are seconds, as this rank's host sees them. `load` and `reduce` count only the time spent
// waiting.
struct Timings {
  double load = 0;
  double forward = 0;
  double backward = 0;
  double reduce = 0;
  double update = 0;
};

// It is the same on every rank, apart from the timings.
struct StepResult {
  Position position;
  Losses losses;
  Losses epoch_losses;  // They cover the epoch's steps so far that were not skipped.
  int64_t examples = 0;
  int64_t length = 0;  // It is the examples' total length, without padding.
  double learning_rate = 0;
  double gradient_norm = 0;  // It is measured before clipping.
  double loss_scale = 0;     // It is 0 unless training is in fp16.
  // The gradient was not finite or too large, so the weights and the optimizer stayed as they were.
  bool skipped = false;
  // These are the ids of the examples that may have caused the skip.
  std::vector<std::string> suspects;
  bool lowers_loss_scale = false;
  // Unless it is empty, the step was given up for this reason, and has changed nothing.
  std::string failure = {};
  Votes votes;
  Timings timings;
};

}  // namespace lockstep
