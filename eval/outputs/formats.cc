#include "eval/outputs/formats.h"

#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <cmath>

#include "base/text/line_breaks.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

std::string Clock(int64_t milliseconds, char point) {
  return absl::StrFormat("%02d:%02d:%02d%c%03d", milliseconds / 3'600'000,
                         milliseconds / 60'000 % 60, milliseconds / 1000 % 60, point,
                         milliseconds % 1000);
}

// Breaks a text that is too wide for a subtitle's line as near to its middle as it can.
std::string InTwoLines(const std::string& text) {
  constexpr int64_t kMaxColumns = 42;
  if (DisplayWidth(text) <= kMaxColumns) return text;
  const std::set<size_t> places = LineBreaks(text);
  if (places.empty()) return text;
  const size_t place = std::ranges::min(places, {}, [&](size_t at) {
    return std::max(DisplayWidth(text.substr(0, at)), DisplayWidth(text.substr(at)));
  });
  return absl::StrCat(SingleSpaced(text.substr(0, place)), "\n", text.substr(place));
}

std::string Subtitles(const Json& segments, bool is_vtt) {
  std::string file = is_vtt ? "WEBVTT\n\n" : "";
  const char point = is_vtt ? '.' : ',';
  for (int64_t number = 0, end = 0; const Json& segment : segments) {
    // Players expect that cues follow each other, and that each one lasts.
    const int64_t start = std::max<int64_t>(end, std::llround(1000 * segment.value("start", 0.0)));
    end = std::max<int64_t>(start + 1, std::llround(1000 * segment.value("end", 0.0)));
    std::string text = InTwoLines(Printable(segment.value("text", "")));
    // SubRip has no escapes, so there a word joiner keeps a player from seeing a tag or an arrow.
    text = is_vtt ? absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}})
                  : absl::StrReplaceAll(text, {{"<", "<\u2060"}, {"-->", "--\u2060>"}});
    if (!is_vtt) absl::StrAppend(&file, ++number, "\n");
    absl::StrAppend(&file, Clock(start, point), " --> ", Clock(end, point), "\n", text, "\n\n");
  }
  return file;
}

}  // namespace

Choices<OutputFormat> OutputFormatNames() {
  using enum OutputFormat;
  return {{"line", kLine}, {"txt", kTxt}, {"srt", kSrt}, {"vtt", kVtt}, {"json", kJson}};
}

absl::StatusOr<std::string> Formatted(Json output, OutputFormat format) {
  using enum OutputFormat;
  const std::string text = output.value("text", "");
  const Json segments = output.value("segments", Json::array());
  if (format == kJsonLine && output.erase("segments") > 0 && output.contains("words")) {
    for (Json& word : output["words"]) word.erase("confidence");
  }
  if (format == kJsonLine || format == kJson) return JsonLine(output);
  if (format == kLine || (format == kTxt && segments.empty())) return Printable(text) + "\n";
  if (segments.empty() && !text.empty())
    return BadInput("subtitles need the times of words, which this model does not give");
  if (format != kTxt) return Subtitles(segments, format == kVtt);
  std::string lines;
  for (const Json& segment : segments)
    absl::StrAppend(&lines, Printable(segment.value("text", "")), "\n");
  return lines;
}

}  // namespace lockstep
