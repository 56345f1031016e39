#include "data/corpora/speech_formats/manifest.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>

#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/corpora/speech_formats/lhotse.h"
#include "data/corpora/speech_formats/paths.h"
#include "data/corpora/speech_formats/segment_fields.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

absl::Status Lacks(std::string_view what, const Names& names, std::string_view flag) {
  return BadInput("has no ", what, " under ", absl::StrJoin(names, ", "), "; ", flag,
                  " names another field");
}

// A data set on the hub may keep the name of a file that is long gone beside the audio itself.
absl::StatusOr<std::string> AudioField(const Json& record, const SpeechFields& fields) {
  const Names present = NamesIn(record, fields.audio);
  if (present.empty() && !FirstOf(record, Names{"summary", "highlights"}).empty())
    return BadInput(
        "has a summary and no audio; only a summarizer, such as --model=t5-small, reads those");
  if (present.empty()) return Lacks("audio", fields.audio, "--source_field");
  const auto embedded =
      std::ranges::find_if(present, [&](auto& name) { return HasField(record[name], "bytes"); });
  return embedded != present.end() ? *embedded : present[0];
}

absl::StatusOr<AudioSource> EmbeddedSource(const Json& place) {
  if (!place.is_object())
    return BadInput("its audio is embedded, which is read from Parquet alone");
  AudioSource source;
  ASSIGN_OR_RETURN(source.path, StringField(place, "file"));
  ASSIGN_OR_RETURN(source.offset, IntegerField(place, "offset", 0, INT64_MAX));
  ASSIGN_OR_RETURN(source.bytes, IntegerField(place, "size", 0, INT64_MAX));
  return source;
}

absl::Status ReadChannel(const Json& record, const SpeechFields& fields, SpeechRecord& utterance) {
  const std::string name = FirstOf(record, fields.channel);
  const Json stated = record.value(name, Json());
  // The two sides of a telephone call.
  if (stated == "A" || stated == "B") utterance.channel = stated == "A" ? 0 : 1;
  if (stated == "average" || utterance.channel != kAllChannels) return absl::OkStatus();
  ASSIGN_OR_RETURN(const auto channel, TypedNumber(record, name, /*whole=*/true));
  if (channel) utterance.channel = static_cast<int>(std::min<double>(*channel, INT16_MAX));
  // WeNet's data.list.
  utterance.takes_first_channel = record.contains("key") && record.contains("wav");
  return absl::OkStatus();
}

// Also sets the id that follows from them. SpeechBrain may have an object with "file", "start" and
// "stop" in place of the path.
absl::Status ReadAudioFields(const Json& record, const SpeechFields& fields,
                             SpeechRecord& utterance) {
  ASSIGN_OR_RETURN(const std::string name, AudioField(record, fields));
  const bool is_nested = record[name].is_object();
  const Json& place = is_nested ? record[name] : record;
  const std::string path = !is_nested ? name : place.contains("file") ? "file" : "path";
  if (is_nested && HasField(place, "bytes")) {
    ASSIGN_OR_RETURN(utterance.audio, EmbeddedSource(place["bytes"]));
    utterance.id = StringField(place, path).value_or("");
  } else if (is_nested && place.contains("array")) {
    return BadInput(
        "has its audio as an array of numbers; cast the column to Audio, and write it again");
  } else {
    ASSIGN_OR_RETURN(utterance.audio.path, StringField(place, path));
    utterance.id = utterance.audio.path;
  }
  if (name == "path" && record.contains("sentence")) utterance.audio_folder = "clips";
  ASSIGN_OR_RETURN(utterance.segment, ReadSegment(place, fields));
  if (is_nested && !utterance.segment) {
    ASSIGN_OR_RETURN(utterance.segment, ReadSegment(record, fields));
  }
  RETURN_IF_ERROR(ReadChannel(record, fields, utterance));
  if (utterance.id.empty()) return absl::OkStatus();
  if (utterance.segment) absl::StrAppend(&utterance.id, "@", Json(utterance.segment->start).dump());
  if (utterance.channel != kAllChannels) absl::StrAppend(&utterance.id, "#", utterance.channel);
  return absl::OkStatus();
}

void NoteUnusedTimes(const Json& record, SpeechRecord& utterance) {
  if (utterance.segment) return;
  if (record.contains("audio_filepath") || record.contains("audio_filename"))
    utterance.nemo_seconds = TypedNumber(record, "duration").value_or(std::nullopt);
  if (const Names unused = UnusedTimeFields(record); !unused.empty()) {
    utterance.doubts.push_back(
        absl::StrCat("the whole recording is read, and ", QuotedList(unused),
                     " not used; a segment's times go under \"start\" and \"end\", in seconds"));
  }
}

class ManifestReader {
 public:
  explicit ManifestReader(const SpeechReading& reading)
      : reading_(reading), fields_(reading.fields) {}

  const SpeechFields& fields() const { return fields_; }

  absl::StatusOr<SpeechRecord> Read(const Json& record, const std::string& file, int64_t line) {
    if (!reading_.fields.id.empty() && !record.contains(reading_.fields.id))
      return Lacks("id", fields_.id, "--id_field");
    const std::string id_field = FirstOf(record, fields_.id);
    ASSIGN_OR_RETURN(const std::string id, id_field.empty() ? "" : TextField(record, id_field));
    SpeechRecord utterance;
    RETURN_IF_ERROR(At(id.empty() ? "" : Quoted(id), ReadFields(record, file, utterance)));
    if (!id.empty()) {
      utterance.id = id;
    } else if (utterance.audio.bytes >= 0) {
      utterance.id = embedded_ids_.Next(utterance.id, file, line);
    }
    RETURN_IF_ERROR(CheckOtherAudio(utterance));
    return utterance;
  }

 private:
  absl::Status ReadFields(const Json& record, const std::string& file,
                          SpeechRecord& utterance) const {
    RETURN_IF_ERROR(ReadAudioFields(record, fields_, utterance));
    NoteUnusedTimes(record, utterance);
    utterance.speaker = TextField(record, FirstOf(record, fields_.speaker)).value_or("");
    utterance.language = TextField(record, FirstOf(record, fields_.language)).value_or("");
    if (!reading_.needs_text) return absl::OkStatus();
    const std::string field = TranscriptField(record, fields_, utterance.doubts);
    if (!field.empty()) {
      ASSIGN_OR_RETURN(utterance.text, TextField(record, field));
      return absl::OkStatus();
    }
    if (!reading_.fields.target.empty() || !record.contains("text_filepath"))
      return Lacks("text", fields_.text, "--target_field");
    ASSIGN_OR_RETURN(const std::string stated, StringField(record, "text_filepath"));
    ASSIGN_OR_RETURN(const std::string path, FindStatedFile(stated, file, reading_.data_root));
    std::error_code ignored;
    if (!std::filesystem::is_regular_file(path, ignored))
      return BadInput(path, ": is missing, or not a regular file");
    return ForEachLine(std::filesystem::absolute(path), [&](std::string_view line, int64_t) {
      absl::StrAppend(&utterance.text, line, " ");
      return CheckScorable(utterance.text);
    });
  }

  // Segments whose times are under unknown names would each get the whole recording.
  absl::Status CheckOtherAudio(const SpeechRecord& utterance) {
    const SpeechRecord before = std::exchange(last_, utterance);
    if (last_.segment || before.segment || last_.audio.path != before.audio.path ||
        last_.audio.offset != before.audio.offset || last_.channel != before.channel ||
        last_.text == before.text || last_.id == before.id) {
      return absl::OkStatus();
    }
    return BadInput(Quoted(last_.id), ": has the whole recording of ", Quoted(before.id),
                    ", with another text; a segment's times go under start and end");
  }

  const SpeechReading& reading_;
  const SpeechFields fields_;
  SpeechRecord last_;
  EmbeddedIds embedded_ids_;
};

}  // namespace

std::string EmbeddedIds::Next(const std::string& name, const std::filesystem::path& file,
                              int64_t row) {
  if (!name.empty() && taken_.insert(absl::HashOf(name)).second) return name;
  return absl::StrCat(file.filename().native(), ":", row);
}

absl::StatusOr<std::string> IdOfAudio(const Json& record, const SpeechFields& fields) {
  SpeechRecord utterance;
  RETURN_IF_ERROR(ReadAudioFields(record, fields, utterance));
  return utterance.id;
}

std::string TranscriptField(const Json& record, const SpeechFields& fields,
                            std::vector<std::string>& doubts) {
  const Names present = NamesIn(record, fields.text);
  if (present.size() < 2) return present.empty() ? "" : present[0];
  // Beside a transcript, "words" may count or time them.
  const bool is_no_text =
      present[0] == "words" &&
      (!record["words"].is_string() || TypedNumber(record, "words", /*whole=*/true).ok());
  const std::string& field = present[is_no_text ? 1 : 0];
  for (const std::string& other : present) {
    if (!HasValue(record, other) || record[other].is_structured() || record[other] == record[field])
      continue;
    doubts.push_back(absl::StrCat("\"", field, "\" is taken as the transcript, and \"", other,
                                  "\" differs from it; --target_field names the field to use"));
  }
  return field;
}

absl::Status ReadManifest(const std::filesystem::path& path, const SpeechReading& reading,
                          SpeechVisitor visit) {
  ManifestReader reader(reading);
  LhotseReader lhotse(visit);
  absl::Status status;
  const auto add = [&](const absl::StatusOr<Json>& record, const std::string& file, int64_t line) {
    if (!record.ok()) {
      visit(record.status(), file, line);
    } else if (!FirstOf(*record, reader.fields().audio).empty() || !LhotseReader::Knows(*record)) {
      visit(reader.Read(*record, file, line), file, line);
    } else if (status.ok()) {
      status = lhotse.Add(*record, file, line);
    }
  };
  RETURN_IF_ERROR(ForEachRecord(path, {reader.fields().Columns(), reader.fields().audio}, add));
  lhotse.Finish();
  return status;
}

bool IsTableHeader(std::string_view line, const FieldNames& fields) {
  const Names audio = SpeechFields(fields).audio;
  const std::vector<std::string_view> cells = absl::StrSplit(line, absl::ByAnyChar(",;|\t\""));
  return std::ranges::any_of(cells, [&](std::string_view cell) {
    return std::ranges::any_of(audio,
                               [&](const std::string& name) { return NamesColumn(cell, name); });
  });
}

}  // namespace lockstep
