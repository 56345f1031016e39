// Lhotse's cuts, and its supervisions with the recordings beside them.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <filesystem>
#include <map>
#include <unordered_map>

#include "base/json.h"
#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

// Takes the records of one corpus. Each supervision is an utterance, once, however many cuts it
// overlaps.
class LhotseReader {
 public:
  explicit LhotseReader(SpeechVisitor visit) : visit_(visit) {}

  static bool Knows(const Json& record);

  // Fails only if no other record of the file can be read either.
  absl::Status Add(const Json& record, const std::string& file, int64_t line);

  // Visits the supervisions that no cut has held whole, which are bad records.
  void Finish();

 private:
  struct Partial {
    std::string id;
    std::string file;
    int64_t line;
  };

  absl::Status AddCut(const Json& cut, const std::string& file, int64_t line);
  absl::Status LoadRecordings(const std::filesystem::path& supervisions);

  SpeechVisitor visit_;
  // Both are by a hash of the supervision.
  absl::flat_hash_set<uint64_t> whole_;
  std::map<uint64_t, Partial> partial_;
  std::string recordings_beside_;  // The file of supervisions whose recordings are loaded.
  // By id, as text, which takes a tenth of the memory. A repeated id has none.
  std::unordered_map<std::string, std::string> recordings_;
};

}  // namespace lockstep
