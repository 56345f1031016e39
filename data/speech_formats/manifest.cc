#include "data/speech_formats/manifest.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>

#include "base/status.h"
#include "base/text.h"
#include "data/records.h"
#include "data/speech_formats/lhotse.h"

namespace lockstep {
namespace {

using Names = std::vector<std::string>;

// The names to look for. The first that a record has counts.
struct Layout {
  explicit Layout(const FieldNames& fields) : needs_id(!fields.id.empty()) {
    if (!fields.source.empty()) audio = {fields.source};
    if (!fields.target.empty()) text = {fields.target};
    if (!fields.id.empty()) id = {fields.id};
  }

  Names Columns() const {
    Names columns = {"offset", "duration", "stop", "wav_opts"};
    for (const Names* names : {&audio, &text, &id, &speaker, &channel, &start, &end})
      columns.insert(columns.end(), names->begin(), names->end());
    return columns;
  }

  bool needs_id;
  Names audio = {"audio_filepath", "wav",       "source",   "path", "audio",
                 "audio_path",     "file_name", "filename", "file", "wav_filename"};
  Names text = {"wrd", "text", "txt", "words", "sentence", "transcript", "transcription", "target"};
  Names id = {"id", "key", "utt_id"};
  Names speaker = {"speaker", "speaker_id", "spk_id", "spk", "client_id"};
  Names channel = {"channel", "channel_selector"};
  Names start = {"start", "start_time", "begin_time", "begin", "start_seg"};
  Names end = {"end", "end_time", "stop_time", "end_seg"};
};

// A table leaves a cell empty where JSON leaves the field out.
bool HasValue(const Json& record, const std::string& name) {
  return HasField(record, name) && record[name] != Json("");
}

// The first of the names that has a value, or an empty one.
std::string FirstOf(const Json& record, const Names& names) {
  const auto found =
      std::ranges::find_if(names, [&](const std::string& name) { return HasValue(record, name); });
  return found == names.end() ? "" : *found;
}

absl::StatusOr<std::string> Required(const Json& record, const Names& names, std::string_view what,
                                     std::string_view flag) {
  for (const std::string& name : names) {
    if (record.contains(name)) return name;
  }
  return BadInput("has no ", what, " under ", absl::StrJoin(names, ", "), "; ", flag,
                  " names another field");
}

// Where a spreadsheet may have grouped the digits, the number is refused.
bool MayBeGrouped(std::string_view text, char mark) {
  const size_t at = text.find(mark);
  return at != std::string_view::npos && text.size() - at == 4 && text[0] != '0';
}

absl::StatusOr<std::optional<double>> Number(const Json& record, const std::string& name,
                                             bool whole = false) {
  if (name.empty() || !HasValue(record, name)) return std::nullopt;
  const Json& field = record[name];
  const std::string text = field.is_string() ? field.get<std::string>() : field.dump();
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

// Without a start, a duration does not count: the audio's header is trusted.
absl::StatusOr<std::optional<Segment>> ReadSegment(const Json& record, const Layout& layout) {
  if (HasValue(record, "wav_opts"))
    return BadInput("\"wav_opts\" is not applied; use start and stop");
  RETURN_IF_ERROR(CheckBothEnds(record, layout.start, layout.end));
  RETURN_IF_ERROR(CheckBothEnds(record, {"start"}, {"stop"}));
  if (HasValue(record, "stop")) {
    ASSIGN_OR_RETURN(const auto start, At("in samples", Number(record, "start", /*whole=*/true)));
    ASSIGN_OR_RETURN(const auto stop, At("in samples", Number(record, "stop", /*whole=*/true)));
    Segment segment{.start = start.value_or(0), .in_samples = true};
    // As in SpeechBrain.
    if (stop != segment.start) segment.length = stop.value_or(0) - segment.start;
    return segment;
  }
  ASSIGN_OR_RETURN(auto start, Number(record, "offset"));
  if (!start) {
    ASSIGN_OR_RETURN(start, Number(record, FirstOf(record, layout.start)));
  }
  ASSIGN_OR_RETURN(const auto end, Number(record, FirstOf(record, layout.end)));
  if (end) return Segment{start.value_or(0), *end - start.value_or(0)};
  if (!start) return std::nullopt;
  ASSIGN_OR_RETURN(const auto duration, Number(record, "duration"));
  return Segment{*start, duration};
}

// SpeechBrain may have an object with "file", "start" and "stop" in place of the path.
absl::Status ReadAudioFields(const Json& record, const Layout& layout, SpeechRecord& utterance) {
  if (FirstOf(record, layout.audio).empty() && !FirstOf(record, {"summary", "highlights"}).empty())
    return BadInput("has a summary and no audio; only a T5 --model, such as t5-small, reads those");
  ASSIGN_OR_RETURN(const std::string name,
                   Required(record, layout.audio, "audio", "--source_field"));
  const bool is_nested = record[name].is_object();
  const Json& place = is_nested ? record[name] : record;
  const std::string inner = place.contains("file") ? "file" : "path";
  ASSIGN_OR_RETURN(utterance.audio.path, StringField(place, is_nested ? inner : name));
  if (name == "path" && record.contains("sentence")) utterance.audio_folder = "clips";
  ASSIGN_OR_RETURN(utterance.segment, ReadSegment(place, layout));
  if (is_nested && !utterance.segment) {
    ASSIGN_OR_RETURN(utterance.segment, ReadSegment(record, layout));
  }
  const std::string channel_name = FirstOf(record, layout.channel);
  const Json stated = record.value(channel_name, Json());
  // The two sides of a telephone call.
  if (stated == "A" || stated == "B") utterance.channel = stated == "A" ? 0 : 1;
  if (stated == "average" || utterance.channel != kAllChannels) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto channel, Number(record, channel_name, /*whole=*/true));
  if (channel) utterance.channel = static_cast<int>(std::min<double>(*channel, INT16_MAX));
  return absl::OkStatus();
}

absl::Status ReadFields(const Json& record, const Layout& layout, SpeechRecord& utterance) {
  RETURN_IF_ERROR(ReadAudioFields(record, layout, utterance));
  ASSIGN_OR_RETURN(const std::string text, Required(record, layout.text, "text", "--target_field"));
  ASSIGN_OR_RETURN(utterance.text, StringField(record, text));
  utterance.speaker = IdField(record, FirstOf(record, layout.speaker)).value_or("");
  return absl::OkStatus();
}

absl::StatusOr<SpeechRecord> ReadRecord(const Json& record, const Layout& layout) {
  SpeechRecord utterance;
  if (layout.needs_id) RETURN_IF_ERROR(Required(record, layout.id, "id", "--id_field").status());
  if (const std::string name = FirstOf(record, layout.id); !name.empty()) {
    ASSIGN_OR_RETURN(utterance.id, IdField(record, name));
    RETURN_IF_ERROR(At(Quoted(utterance.id), ReadFields(record, layout, utterance)));
    return utterance;
  }
  RETURN_IF_ERROR(ReadFields(record, layout, utterance));
  utterance.id = utterance.audio.path;
  if (utterance.segment) absl::StrAppend(&utterance.id, "@", Json(utterance.segment->start).dump());
  if (utterance.channel != kAllChannels) absl::StrAppend(&utterance.id, "#", utterance.channel);
  return utterance;
}

// Segments whose times are under unknown names would each get the whole recording.
absl::StatusOr<SpeechRecord> UnlessSameAudio(absl::StatusOr<SpeechRecord> record,
                                             SpeechRecord& last) {
  if (!record.ok()) return record;
  const SpeechRecord before = std::exchange(last, *record);
  if (last.segment || before.segment || last.audio.path != before.audio.path ||
      last.channel != before.channel || last.text == before.text || last.id == before.id) {
    return record;
  }
  return BadInput(Quoted(last.id), ": has the whole recording of ", Quoted(before.id),
                  ", with another text; a segment's times go under start and end");
}

}  // namespace

absl::Status ReadManifest(const std::filesystem::path& path, const FieldNames& fields,
                          SpeechVisitor visit) {
  const Layout layout(fields);
  LhotseReader lhotse(path, visit);
  SpeechRecord last;
  absl::Status status;
  RETURN_IF_ERROR(
      ForEachRecord(path, layout.Columns(), [&](const absl::StatusOr<Json>& record, int64_t line) {
        if (!record.ok()) {
          visit(record.status(), path, line);
        } else if (!FirstOf(*record, layout.audio).empty() || !LhotseReader::Knows(*record)) {
          visit(UnlessSameAudio(ReadRecord(*record, layout), last), path, line);
        } else if (status.ok()) {
          status = lhotse.Add(*record, line);
        }
      }));
  return status;
}

bool IsTableHeader(std::string_view line, const FieldNames& fields) {
  const Names audio = Layout(fields).audio;
  const std::vector<std::string_view> cells = absl::StrSplit(line, absl::ByAnyChar(",;|\t\""));
  return std::ranges::any_of(cells, [&](std::string_view cell) {
    return std::ranges::any_of(audio,
                               [&](const std::string& name) { return NamesColumn(cell, name); });
  });
}

}  // namespace lockstep
