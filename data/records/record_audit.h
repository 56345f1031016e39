// Keeps account of a corpus's good and bad records while it is read.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/text/problems.h"
#include "data/batching/slice.h"

namespace lockstep {

// Where a record starts.
struct Place {
  int file = 0;      // Among those of its corpus.
  int64_t line = 0;  // 0 in a file without lines.

  // "path:line"
  std::string In(const std::vector<std::string>& files) const;
};

using BadRecordVisitor = std::function<void(std::string_view where, std::string_view cause)>;

class RecordAudit {
 public:
  // `path` is the corpus, and its file 0. With a `visit`, the conclusion is only the count.
  RecordAudit(std::string path, Slice slice, BadRecordVisitor visit = nullptr)
      : files_{std::move(path)}, slice_(slice), visit_(std::move(visit)) {}

  Place PlaceOf(std::string_view file, int64_t line);
  const std::vector<std::string>& files() const { return files_; }

  // Fails for an id that an earlier record has.
  absl::Status ClaimId(const std::string& id, Place place);

  // Call once for each record, with the outcome of reading it.
  void Note(Place place, const absl::Status& outcome);

  // Notes what may be wrong with a record that is used all the same. Of equal doubts, the
  // conclusion warns once, with the first place and the count.
  void Doubt(Place place, const std::string& doubt);

  // Returns the number of bad records, and lists them: in a warning if `skip_bad_records`, else in
  // an error. Without any good record it is always an error, which adds `expected`.
  absl::StatusOr<int64_t> Conclude(bool skip_bad_records, std::string_view expected) const;

 private:
  void WarnOfDoubts() const;

  std::vector<std::string> files_;
  Slice slice_;
  BadRecordVisitor visit_;
  std::unordered_map<std::string, Place> places_by_id_;
  int64_t records_ = 0;
  Problems problems_;
  struct Doubted {
    Place first;
    int64_t records = 0;
  };
  std::map<std::string, Doubted> doubts_;
};

}  // namespace lockstep
