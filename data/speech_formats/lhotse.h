// Lhotse's cuts, and its supervisions with the recordings beside them.
#pragma once

#include <filesystem>
#include <unordered_map>

#include "base/json.h"
#include "data/speech_formats/speech_record.h"

namespace lockstep {

// Takes the records of one file. Each supervision is an utterance.
class LhotseReader {
 public:
  LhotseReader(std::filesystem::path path, SpeechVisitor visit)
      : path_(std::move(path)), visit_(visit) {}

  static bool Knows(const Json& record);

  // Fails only if no other record of the file can be read either.
  absl::Status Add(const Json& record, int64_t line);

 private:
  absl::Status AddCut(const Json& cut, int64_t line);
  absl::Status LoadRecordings();

  std::filesystem::path path_;
  SpeechVisitor visit_;
  // By id, as text, which takes a tenth of the memory. A repeated id has none.
  std::optional<std::unordered_map<std::string, std::string>> recordings_;
};

}  // namespace lockstep
