// The names of the fields or columns of records, which all programs share.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/setting.h"

namespace lockstep {

using Names = std::vector<std::string>;

// The fields that flags name. An empty name means whichever of the usual names a record has.
struct FieldNames {
  std::string source;  // A document, or an audio file.
  std::string target;
  std::string id;

  SettingGroup Settings() {
    return {"A corpus's fields",
            {{"source_field", source,
              "The field or column with a document or an audio file, if it has none of the usual "
              "names."},
             {"target_field", target,
              "The field or column with a transcript, a summary or a list of summaries."},
             {"id_field", id, "The field or column with a record's id."}}};
  }
};

// The usual names in speech records. The first name that a record has counts.
struct SpeechFields {
  explicit SpeechFields(const FieldNames& flags = {});

  // Returns all names that are read.
  Names Columns() const;

  Names audio = {"audio_filepath", "wav",          "source",        "path",
                 "audio",          "audio_path",   "file_name",     "filename",
                 "file",           "wav_filename", "audio_filename"};
  Names text = {"wrd", "text", "txt", "words", "sentence", "transcript", "transcription", "target"};
  Names id = {"id", "key", "utt_id"};
  Names speaker = {"speaker", "speaker_id", "spk_id", "spk", "client_id"};
  Names language = {"language", "lang", "locale"};
  Names channel = {"channel", "channel_selector"};
  Names start = {"start", "start_time", "begin_time", "begin", "start_seg"};
  Names end = {"end", "end_time", "stop_time", "end_seg"};
};

// The usual names in records of documents with their summaries.
struct SummaryFields {
  explicit SummaryFields(const FieldNames& flags = {});

  // Returns all names that are read.
  Names Columns() const;

  // Returns the references under `field`. Unless a flag has named it, "summary1" brings those from
  // "summary2" to "summary9" with it.
  absl::StatusOr<std::vector<std::string>> References(const Json& record,
                                                      const std::string& field) const;

  Names sources = {"article", "document", "dialogue", "source", "text"};
  Names targets = {"highlights", "summary", "target", "summary1"};
  Names ids = {"id", "paper_id", "fname"};
  bool is_target_named = false;
};

Names Joined(std::initializer_list<Names> lists);

// Says whether the field is present, and neither null nor empty. A table leaves a cell empty where
// JSON leaves the field out.
bool HasValue(const Json& record, const std::string& name);

// Returns the first name that has a value, or an empty name.
std::string FirstOf(const Json& record, std::span<const std::string> names);

// Returns the names that the record has, with or without a value.
Names NamesIn(const Json& record, std::span<const std::string> names);

}  // namespace lockstep
