// Corpora with a record of named fields for each utterance: NeMo, WeNet, FunASR, SpeechBrain,
// Common Voice, Lhotse and plain tables.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <filesystem>

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

absl::Status ReadManifest(const std::filesystem::path& path, const SpeechReading& reading,
                          SpeechVisitor visit);

// Returns the id that a record has when it names none: its audio's path, with the start of a
// segment and the channel. Fails for a record without audio.
absl::StatusOr<std::string> IdOfAudio(const Json& record, const SpeechFields& fields);

// Gives ids to the recordings that a corpus embeds, in their order.
class EmbeddedIds {
 public:
  // Returns the recording's own name, unless that is empty or was taken: many data sets give all
  // their files one name. Then it returns "file:row".
  std::string Next(const std::string& name, const std::filesystem::path& file, int64_t row);

 private:
  absl::flat_hash_set<size_t> taken_;  // Hashes.
};

// Returns the field with a record's transcript, or an empty name. Adds a doubt if others disagree.
std::string TranscriptField(const Json& record, const SpeechFields& fields,
                            std::vector<std::string>& doubts);

// Whether one of the line's cells names the column of the audio.
bool IsTableHeader(std::string_view line, const FieldNames& fields);

}  // namespace lockstep
