#pragma once

#include <memory>
#include <string_view>

#include "trainer/reporters/pace.h"
#include "trainer/reporters/reporter.h"

namespace lockstep {

// Reports on standard output, with a progress bar if that is a terminal, and otherwise with a line
// every few seconds. Evaluations, skipped steps and new slices get lines of their own.
std::unique_ptr<Reporter> MakeConsoleReporter(Pace pace, int64_t warmup_steps);

inline constexpr std::string_view kHowToGetMoreSteps =
    "For more steps, lower --micro_batches or the size of a micro-batch, or raise --max_epochs.";

// Returns a warning if a run of so many steps ends within its warm-up.
std::optional<std::string> ShortRunWarning(double steps, int64_t warmup_steps);

}  // namespace lockstep
