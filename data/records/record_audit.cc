#include "data/records/record_audit.h"

#include <iostream>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

std::string Place::In(const std::vector<std::string>& files) const {
  return line == 0 ? files[file] : absl::StrCat(files[file], ":", line);
}

Place RecordAudit::PlaceOf(std::string_view file, int64_t line) {
  if (file != files_.back()) files_.emplace_back(file);
  return {static_cast<int>(files_.size()) - 1, line};
}

absl::Status RecordAudit::ClaimId(const std::string& id, Place place) {
  const auto [entry, is_new] = places_by_id_.emplace(id, place);
  if (is_new) return absl::OkStatus();
  const Place first = entry->second;
  return BadInput("the id ", Quoted(id), " is also ",
                  first.file == place.file && first.line > 0 ? absl::StrCat("on line ", first.line)
                                                             : "in " + first.In(files_));
}

void RecordAudit::Note(Place place, const absl::Status& outcome) {
  ++records_;
  if (outcome.ok()) return;
  const std::string where = Printable(place.In(files_));
  const std::string cause = Printable(outcome.message());
  problems_.Add(where, cause);
  if (visit_) visit_(where, cause);
}

void RecordAudit::Doubt(Place place, const std::string& doubt) {
  constexpr size_t kMaxKinds = 20;
  if (doubts_.size() < kMaxKinds || doubts_.contains(doubt))
    ++doubts_.try_emplace(doubt, place).first->second.records;
}

void RecordAudit::WarnOfDoubts() const {
  for (const auto& [doubt, doubted] : doubts_) {
    std::cerr << absl::StrCat("warning: ", Printable(doubted.first.In(files_)), " (",
                              doubted.records, " of ", records_, " records): ", Printable(doubt),
                              "\n");
  }
}

absl::StatusOr<int64_t> RecordAudit::Conclude(bool skip_bad_records,
                                              std::string_view expected) const {
  const int64_t bad = problems_.count();
  const std::string& path = files_[0];
  if (slice_.index == 0 && !slice_.already_checked) WarnOfDoubts();
  if (visit_) return bad;
  const std::string list = problems_.List();
  const std::string whole =
      slice_.count == 1 ? path
                        : absl::StrCat("slice ", slice_.index + 1, "/", slice_.count, " of ", path);
  if (records_ == 0 && slice_.index > 0)
    return BadInput(path, " has fewer records than --data_slices=", slice_.count);
  if (bad == records_) return BadInput(whole, " has no usable record. ", expected, list);
  if (bad == 0) return 0;
  const std::string summary = absl::StrCat(bad, " of the ", records_, " records in ", whole);
  if (!skip_bad_records) {
    return BadInput(summary, " cannot be used. Mend them, or pass --skip_bad_records.", list);
  }
  // Not through glog, which cuts long messages.
  if (!slice_.already_checked)
    std::cerr << absl::StrCat(
        "warning: skipping ", summary,
        ", which then count neither in training nor in any score. check_data lists them all.",
        problems_.Few(), "\n");
  return bad;
}

}  // namespace lockstep
