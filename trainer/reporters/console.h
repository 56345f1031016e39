#pragma once

#include <memory>

#include "trainer/reporters/pace.h"
#include "trainer/reporters/reporter.h"

namespace lockstep {

// On standard output: a progress bar if that is a terminal, and otherwise a line every few
// seconds. Evaluations, skipped steps and new slices get lines of their own.
std::unique_ptr<Reporter> MakeConsoleReporter(Pace pace);

}  // namespace lockstep
