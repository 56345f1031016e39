// The index of a speech corpus: everything but the samples.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/audio/audio.h"
#include "data/batching/slice.h"
#include "data/corpora/speech_formats/speech_record.h"
#include "data/records/record_audit.h"
#include "data/tokenizers/text_rules.h"

namespace lockstep {

struct Utterance {
  std::string id;
  std::string text;     // Normalised. May be empty.
  std::string speaker;  // Empty if the corpus names none.
  AudioClip audio;
  Place place;
};

struct SpeechCorpus {
  std::string path;                   // As the user named it, if there is one.
  std::vector<std::string> files;     // To which the places refer.
  std::vector<Utterance> utterances;  // At least one, unless `bad_record` took them all.
  int64_t skipped = 0;

  // "path:line: 'id'", to begin a message.
  std::string Describe(const Utterance& utterance) const;
};

// How the user's corpora lie on this machine.
struct SpeechSources {
  FieldNames fields;
  std::filesystem::path data_root;     // Where relative paths may start.
  bool run_commands = false;           // That a corpus has in place of a file.
  std::filesystem::path header_cache;  // A folder, or empty for none.
  int command_timeout = kDefaultCommandTimeout;

  SettingGroup Settings() {
    return {"Finding audio",
            {{"data_root", data_root,
              "Where relative paths of audio start, if not beside their manifest; and what $name "
              "or {name} stands for.",
              Setting::kPerMachine},
             {"run_commands", run_commands,
              "Run the shell commands that a Kaldi or Lhotse corpus has in place of audio files. "
              "Only for a corpus that you trust."}},
            Setting::kFreeOnResume};
  }
};

struct SpeechCorpusOptions {
  SpeechSources sources;
  TextRules text_rules;
  double min_seconds = 0;
  // Leave bad records out with a warning. Otherwise they are an error. Both list them.
  bool skip_bad_records = false;
  BadRecordVisitor bad_record;  // If set, gets them all instead, and the corpus may be left empty.
  Slice slice;
  // If set, gets each transcript outside the slice.
  std::function<void(const std::string&)> other_text;
  // If set, says what else is wrong with a transcript.
  std::function<absl::Status(const std::string&)> check_text;
};

// Reads a corpus in any format of docs/data.md, and the header of each recording. `paths` may name
// several, with commas between them; their ids then start with "1/", "2/" and so on.
absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const std::string& paths,
                                              const SpeechCorpusOptions& options);

// Whole files or pipes of any length, without transcripts, named by their paths. "-" is standard
// input. At least one is left.
absl::StatusOr<SpeechCorpus> ListAudioFiles(std::span<const std::string> files, double min_seconds,
                                            bool skip_bad_records = false);

}  // namespace lockstep
