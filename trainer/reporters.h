// The console's lines and metrics.jsonl.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <ostream>

#include "trainer/loop.h"

namespace lockstep {

// Prints a step every few seconds, every skipped step, and every evaluation.
std::unique_ptr<Reporter> MakeConsoleReporter(const Dataset& train, std::ostream& out);

// Writes a record for every `log_every` steps, the last step, each skipped step and each
// evaluation.
absl::StatusOr<std::unique_ptr<Reporter>> MakeMetricsReporter(const std::filesystem::path& path,
                                                              int64_t log_every);

}  // namespace lockstep
