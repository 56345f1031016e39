// Keeps account of a corpus's good and bad records while it is read.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <string_view>
#include <unordered_map>

#include "base/problems.h"
#include "data/slice.h"

namespace lockstep {

class RecordAudit {
 public:
  RecordAudit(std::string path, Slice slice) : path_(std::move(path)), slice_(slice) {}

  // Fails for an id that an earlier record has.
  absl::Status ClaimId(const std::string& id, int64_t line);

  // Call once for each record, with the outcome of reading it.
  void Note(int64_t line, const absl::Status& outcome);

  // Returns the number of bad records, and lists them: in a warning if `skip_bad_records`, else in
  // an error. Without any good record it is always an error, which adds `expected`.
  absl::StatusOr<int64_t> Conclude(bool skip_bad_records, std::string_view expected) const;

 private:
  std::string path_;
  Slice slice_;
  std::unordered_map<std::string, int64_t> lines_by_id_;
  int64_t records_ = 0;
  Problems problems_;
};

}  // namespace lockstep
