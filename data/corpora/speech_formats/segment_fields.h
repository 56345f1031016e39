// The times in a record of a manifest.
#pragma once

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

// Returns nothing for a field without a value. Seconds may be typed with a decimal comma, or as
// 1:02.5 or 00:01:02,500.
absl::StatusOr<std::optional<double>> TypedNumber(const Json& record, const std::string& name,
                                                  bool whole = false);

// Without a start, a duration does not count: the audio's header is trusted.
absl::StatusOr<std::optional<Segment>> ReadSegment(const Json& record, const SpeechFields& fields);

// The fields that hold numbers under names such as "start_sec" or "EndTime".
Names UnusedTimeFields(const Json& record);

}  // namespace lockstep
