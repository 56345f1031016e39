#include "data/corpora/speech_formats/segment_fields.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

// Where a spreadsheet may have grouped the digits, the number is refused.
bool MayBeGrouped(std::string_view text, char mark) {
  const size_t at = text.find(mark);
  return at != std::string_view::npos && text.size() - at == 4 && text[0] != '0';
}

// Reads [hours:]minutes:seconds.
std::optional<double> ClockSeconds(std::string_view text) {
  const std::vector<std::string> parts =
      absl::StrSplit(absl::StrReplaceAll(text, {{",", "."}}), ':');
  if (parts.size() < 2 || parts.size() > 3) return std::nullopt;
  double seconds = 0;
  for (const std::string& part : parts) {
    double value = 0;
    const char* digits = &part == &parts.back() ? "0123456789." : "0123456789";
    if (part.find_first_not_of(digits) != std::string::npos || !absl::SimpleAtod(part, &value) ||
        value >= (&part == parts.data() ? 1e6 : 60)) {
      return std::nullopt;
    }
    seconds = 60 * seconds + value;
  }
  return seconds;
}

bool IsNameOfTime(const std::string& name) {
  const std::vector<std::string> words =
      absl::StrSplit(absl::AsciiStrToLower(name), absl::ByAnyChar(" _-.("));
  return std::ranges::any_of(words, [](std::string_view word) {
    return word.starts_with("start") || word.starts_with("begin") || word.starts_with("endtime") ||
           word == "end" || word == "stop" || word == "offset" || word == "onset" ||
           word == "from" || word == "to";
  });
}

// With one end of a segment alone, the other is the recording's; but not where its cell is empty.
absl::Status CheckBothEnds(const Json& record, const Names& starts, const Names& ends) {
  for (const auto& [these, others] : {std::pair{&starts, &ends}, {&ends, &starts}}) {
    if (!FirstOf(record, *these).empty() || FirstOf(record, *others).empty()) continue;
    for (const std::string& name : *these) {
      if (record.contains(name))
        return BadInput("\"", name, "\" is empty, but \"", FirstOf(record, *others), "\" is not");
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<double>> TypedNumber(const Json& record, const std::string& name,
                                                  bool whole) {
  if (name.empty() || !HasValue(record, name)) return std::nullopt;
  const Json& field = record[name];
  const std::string text = field.is_string() ? field.get<std::string>() : field.dump();
  if (const std::optional<double> seconds = whole ? std::nullopt : ClockSeconds(text))
    return seconds;
  double value = 0;
  if (MayBeGrouped(text, ',') || (whole && MayBeGrouped(text, '.'))) {
    return BadInput("\"", name, "\" is ", Quoted(text),
                    ", which may have grouped digits; write decimals after a point, and no groups");
  }
  if (absl::SimpleAtod(absl::StrReplaceAll(text, {{",", "."}}), &value) && value >= 0 &&
      value < 1e15 && (!whole || value == std::floor(value))) {
    return value;
  }
  return BadInput("\"", name, "\" must be ", whole ? "a whole number" : "a number of seconds",
                  " from 0, not ", Quoted(text));
}

absl::StatusOr<std::optional<Segment>> ReadSegment(const Json& record, const SpeechFields& fields) {
  if (HasValue(record, "wav_opts"))
    return BadInput("\"wav_opts\" is not applied; use start and stop");
  RETURN_IF_ERROR(CheckBothEnds(record, fields.start, fields.end));
  RETURN_IF_ERROR(CheckBothEnds(record, {"start"}, {"stop"}));
  if (HasValue(record, "stop")) {
    ASSIGN_OR_RETURN(const auto start,
                     At("in samples", TypedNumber(record, "start", /*whole=*/true)));
    ASSIGN_OR_RETURN(const auto stop,
                     At("in samples", TypedNumber(record, "stop", /*whole=*/true)));
    Segment segment{.start = start.value_or(0), .in_samples = true};
    // As in SpeechBrain.
    if (stop != segment.start) segment.length = stop.value_or(0) - segment.start;
    return segment;
  }
  ASSIGN_OR_RETURN(auto start, TypedNumber(record, "offset"));
  if (!start) {
    ASSIGN_OR_RETURN(start, TypedNumber(record, FirstOf(record, fields.start)));
  }
  ASSIGN_OR_RETURN(const auto end, TypedNumber(record, FirstOf(record, fields.end)));
  if (end) return Segment{start.value_or(0), *end - start.value_or(0)};
  if (!start) return std::nullopt;
  ASSIGN_OR_RETURN(const auto duration, TypedNumber(record, "duration"));
  // As in NeMo, a duration of 0 is the rest.
  return Segment{*start, duration == 0 ? std::nullopt : duration};
}

Names UnusedTimeFields(const Json& record) {
  Names names;
  for (const auto& [name, value] : record.get_ref<const Json::object_t&>()) {
    if (IsNameOfTime(name) && TypedNumber(record, name).value_or(std::nullopt))
      names.push_back(name);
  }
  return names;
}

}  // namespace lockstep
