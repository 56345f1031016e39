// metrics.jsonl
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>

#include "base/file.h"
#include "base/json.h"
#include "base/stopwatch.h"

namespace lockstep {

// Visits each record, with the place in the file at which its line ends. It passes over all that is
// no record, since a crash may leave half a line, or zeros.
absl::Status ForEachMetricsRecord(const std::filesystem::path& path,
                                  absl::FunctionRef<void(const Json&, int64_t end)> visit);

class MetricsFile {
 public:
  // Passes the records up to `last_step` to `visit`, and drops the rest, which the run will write
  // again. With `repeats_evaluation`, that includes the last step's dev record.
  static absl::StatusOr<MetricsFile> Open(const std::filesystem::path& path, int64_t last_step,
                                          bool repeats_evaluation,
                                          absl::FunctionRef<void(const Json&)> visit);

  // Adds the run's seconds to the record's "timings".
  absl::Status Add(Json record);
  absl::Status Sync() const { return lockstep::Sync(file_, path_); }

 private:
  std::filesystem::path path_;
  Descriptor file_;
  double earlier_seconds_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace lockstep
