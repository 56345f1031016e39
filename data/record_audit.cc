#include "data/record_audit.h"

#include <iostream>

#include "base/status.h"
#include "base/text.h"

namespace lockstep {

absl::Status RecordAudit::ClaimId(const std::string& id, int64_t line) {
  const auto [first, is_new] = lines_by_id_.emplace(id, line);
  if (is_new) return absl::OkStatus();
  return BadInput("the id ", Quoted(id), " is also on line ", first->second);
}

void RecordAudit::Note(int64_t line, const absl::Status& outcome) {
  ++records_;
  if (!outcome.ok()) problems_.Add(absl::StrCat(path_, ":", line), Printable(outcome.message()));
}

absl::StatusOr<int64_t> RecordAudit::Conclude(bool skip_bad_records,
                                              std::string_view expected) const {
  const int64_t bad = problems_.count();
  const std::string whole = slice_.count == 1 ? path_
                                              : absl::StrCat("slice ", slice_.index + 1, "/",
                                                             slice_.count, " of ", path_);
  if (records_ == 0 && slice_.index > 0)
    return BadInput(path_, " has fewer records than --data_slices=", slice_.count);
  if (bad == records_)
    return BadInput(whole, " has no usable record. ", expected, problems_.List());
  if (bad == 0) return 0;
  const std::string summary = absl::StrCat(bad, " of the ", records_, " records in ", whole);
  if (!skip_bad_records) {
    return BadInput(summary, " cannot be used. Mend them, or pass --skip_bad_records.",
                    problems_.List());
  }
  // Not through glog, which cuts long messages.
  if (!slice_.quiet)
    std::cerr << absl::StrCat("warning: skipping ", summary, ":", problems_.List(), "\n");
  return bad;
}

}  // namespace lockstep
