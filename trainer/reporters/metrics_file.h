// metrics.jsonl
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>

#include "base/file.h"
#include "base/json.h"
#include "base/stopwatch.h"

namespace lockstep {

class MetricsFile {
 public:
  // Drops the records after `last_step`, which the run will write again.
  static absl::StatusOr<MetricsFile> Open(const std::filesystem::path& path, int64_t last_step);

  // Adds the run's seconds to the record's "timings".
  absl::Status Add(Json record);
  absl::Status Sync() const { return lockstep::Sync(file_, path_); }
  absl::Status ForEachRecord(absl::FunctionRef<void(const Json&)> visit) const;

 private:
  std::filesystem::path path_;
  Descriptor file_;
  double earlier_seconds_ = 0;
  Stopwatch stopwatch_;
};

}  // namespace lockstep
