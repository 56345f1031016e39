#include "eval/scoring/text_records.h"

#include <algorithm>
#include <iostream>

#include "base/status.h"
#include "base/text/problems.h"
#include "base/text/text.h"
#include "data/corpora/speech_formats/any_format.h"
#include "data/corpora/speech_formats/lhotse.h"
#include "data/corpora/speech_formats/manifest.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

class RecordTaker {
 public:
  RecordTaker(const TextFields& fields, TextFile& file)
      : fields_(fields),
        file_(file),
        speech_({.target = fields.text}),
        summary_({.target = fields.text}) {}

  // Whether the records turn out to be of a speech corpus that has its texts elsewhere.
  bool needs_speech_reader() const { return needs_speech_reader_; }

  absl::Status Add(const Json& record, const std::string& from, int64_t line) {
    if (file_.entries.empty() && !needs_speech_reader_) RETURN_IF_ERROR(ChooseFields(record));
    if (needs_speech_reader_) return absl::OkStatus();
    TextEntry entry{.line = line};
    RETURN_IF_ERROR(ReadIds(record, from, entry));
    // The records of a speech corpus need not all use one name.
    std::vector<std::string> ignored;
    const bool may_differ = is_speech_ && std::ranges::count(speech_.text, file_.text_field) > 0;
    const std::string own_field = may_differ ? TranscriptField(record, speech_, ignored) : "";
    ASSIGN_OR_RETURN(entry.texts,
                     summary_.References(record, own_field.empty() ? file_.text_field : own_field));
    entry.own_references = TextsField(record, "reference").value_or(std::vector<std::string>());
    file_.entries.push_back(std::move(entry));
    return absl::OkStatus();
  }

 private:
  absl::Status ChooseFields(const Json& first) {
    has_audio_ =
        !FirstOf(first, speech_.audio).empty() && !(fields_.for_rouge && first.contains("source"));
    is_speech_ = has_audio_ && !fields_.for_rouge;
    const Names candidates =
        !fields_.text.empty()    ? Names{fields_.text}
        : !fields_.of_references ? Joined({{"pred_text", "text"}, speech_.text, summary_.targets})
        : is_speech_ ? Joined({{"reference"}, speech_.text, summary_.targets})
                     : Joined({{"reference", "highlights", "summary", "summary1", "target", "text"},
                               speech_.text});
    const Names present = NamesIn(first, candidates);
    needs_speech_reader_ =
        present.empty() && (LhotseReader::Knows(first) || first.contains("text_filepath"));
    if (needs_speech_reader_) return absl::OkStatus();
    if (present.empty()) {
      return BadInput(fields_.text.empty() ? "\"text\"" : Quoted(fields_.text), " is missing; ",
                      fields_.of_references ? "--target_field" : "--hyp_field",
                      " names the field with the texts");
    }
    file_.text_field = present[0];
    if (is_speech_ && std::ranges::count(speech_.text, present[0]) > 0) {
      std::vector<std::string> doubts;
      file_.text_field = TranscriptField(first, speech_, doubts);
      if (!doubts.empty() && fields_.of_references)
        std::cerr << absl::StrCat("warning: ", Printable(file_.path), ": ", doubts[0], "\n");
    }
    const Names known = Joined({speech_.audio,
                                speech_.id,
                                speech_.speaker,
                                summary_.ids,
                                {file_.text_field, "reference"}});
    for (const auto& [name, value] : first.items()) {
      if (value.is_string() && std::ranges::count(known, name) == 0)
        file_.other_text_fields.push_back(name);
    }
    id_fields_ = fields_.needs_id || first.contains(fields_.id) ? Names{fields_.id}
                                                                : NamesIn(first, IdNames());
    if (fields_.for_rouge)
      std::ranges::stable_partition(
          id_fields_, [&](auto& name) { return std::ranges::count(summary_.ids, name) > 0; });
    file_.has_ids = has_audio_ || !id_fields_.empty();
    file_.may_pair_by_place =
        NamesIn(first, Joined({summary_.ids, {"audio_filepath", fields_.id}})).empty();
    return absl::OkStatus();
  }

  // The first is the id that `evaluate` gives the record.
  absl::Status ReadIds(const Json& record, const std::string& from, TextEntry& entry) {
    std::vector<std::string> ids;
    for (const std::string& name : id_fields_) {
      if (!HasValue(record, name) && !fields_.needs_id) continue;
      ASSIGN_OR_RETURN(ids.emplace_back(), TextField(record, name));
    }
    for (const std::string& name : is_parquet_ ? NamesIn(record, speech_.audio) : Names()) {
      // The audio is embedded there, and its bytes have not been read.
      if (!record[name].contains("path")) continue;
      ids.push_back(embedded_ids_.Next(
          IdOfAudio(record, SpeechFields({.source = name})).value_or(""), from, entry.line));
    }
    if (has_audio_) {
      if (std::string id = IdOfAudio(record, speech_).value_or(""); !id.empty())
        ids.push_back(std::move(id));
      if (auto path = TextField(record, FirstOf(record, speech_.audio)); path.ok())
        ids.push_back(*std::move(path));
    }
    entry.id = ids.empty() ? absl::StrCat(file_.entries.size() + 1) : std::move(ids[0]);
    if (!ids.empty()) entry.other_ids.assign(ids.begin() + 1, ids.end());
    return absl::OkStatus();
  }

  const TextFields& fields_;
  TextFile& file_;
  const SpeechFields speech_;
  const SummaryFields summary_;
  const bool is_parquet_ = IsParquetOrShards(file_.path);
  EmbeddedIds embedded_ids_;
  Names id_fields_;
  bool has_audio_ = false;
  bool is_speech_ = false;
  bool needs_speech_reader_ = false;
};

absl::Status ReadTranscripts(const TextFields& fields, TextFile& file, Problems& problems) {
  file.text_field = "transcripts";
  const auto add = [&](absl::StatusOr<SpeechRecord> record, const std::string& from, int64_t line) {
    if (record.ok()) {
      file.entries.push_back({.id = record->id, .texts = {record->text}, .line = line});
    } else {
      problems.Add(Printable(absl::StrCat(from, ":", line)), Printable(record.status().message()));
    }
  };
  return ForEachSpeechRecord(file.path, {.fields = {.target = fields.text, .id = fields.id}}, add);
}

}  // namespace

Names IdNames() {
  return Joined({SpeechFields().id, {"paper_id", "fname", "utt", "uttid", "utterance_id"}});
}

Names TextColumns(const TextFields& fields) {
  Names columns = Joined({{fields.text, fields.id, "reference", "pred_text"},
                          IdNames(),
                          SpeechFields().Columns(),
                          SummaryFields().Columns()});
  std::erase(columns, "");
  return columns;
}

absl::Status ReadTextRecords(const TextFields& fields, TextFile& file) {
  file.layout = TextLayout::kRecords;
  Problems problems;
  RecordTaker taker(fields, file);
  const auto add = [&](const absl::StatusOr<Json>& record, const std::string& from, int64_t line) {
    const absl::Status status = record.ok() ? taker.Add(*record, from, line) : record.status();
    if (!status.ok())
      problems.Add(Printable(absl::StrCat(from, ":", line)), Printable(status.message()));
  };
  const auto for_each_line = [&](LineVisitor visit) -> absl::Status {
    for (int64_t number = 1; std::string& line : std::exchange(file.lines, {})) {
      const absl::Status status = visit(std::exchange(line, {}), number++);
      if (!status.ok()) return At(absl::StrCat(file.path, ":", number - 1), status);
    }
    return absl::OkStatus();
  };
  const bool is_corpus = fields.of_references && file.lines.empty() && NeedsSpeechReader(file.path);
  if (!is_corpus) {
    RETURN_IF_ERROR(
        file.lines.empty()
            ? ForEachRecord(file.path,
                            {.names = TextColumns(fields), .with_all_texts = !fields.of_references},
                            add)
            : ForEachRecordInLines(file.path, for_each_line, TextColumns(fields), add));
  }
  if (is_corpus || taker.needs_speech_reader())
    RETURN_IF_ERROR(ReadTranscripts(fields, file, problems));
  return problems.count() == 0 ? absl::OkStatus()
                               : BadInput("some records cannot be used:", problems.List());
}

}  // namespace lockstep
