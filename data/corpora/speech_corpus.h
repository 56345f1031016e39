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
  std::string text;     // It is normalized, and may be empty.
  std::string speaker;  // It is empty if the corpus names no speaker.
  AudioClip audio;
  Place place;
  std::string language = {};  // It is as the record states it, or empty.
};

struct SpeechCorpus {
  std::string path;                   // The corpus as the user named it, if there is one.
  std::vector<std::string> files;     // The utterances' places refer to these.
  std::vector<Utterance> utterances;  // There is at least one, unless `bad_record` took them all.
  int64_t skipped = 0;

  // Returns "path:line: 'id'", with which a message begins.
  std::string Describe(const Utterance& utterance) const;
};

// How the user's corpora lie on this machine.
struct SpeechSources {
  FieldNames fields;
  std::filesystem::path data_root;     // Relative paths may start here.
  bool run_commands = false;           // A corpus may have commands in place of files.
  std::filesystem::path header_cache;  // An empty path turns the cache off.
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

inline constexpr double kMaxRecordingSeconds = 100 * 3600;

struct SpeechCorpusOptions {
  SpeechSources sources;
  TextRules text_rules;
  double min_seconds = 0;
  double max_seconds = 300;
  bool needs_text = true;  // Without this, all transcripts are empty.
  // With this, bad records are left out with a warning. Without it they are an error. Either lists
  // them.
  bool skip_bad_records = false;
  // If it is set, it gets all bad records instead, and the corpus may be left empty.
  BadRecordVisitor bad_record;
  Slice slice;
  // If it is set, it gets each transcript outside the slice.
  std::function<void(const std::string&)> other_text;
  // If it is set, it says what else is wrong with a transcript.
  std::function<absl::Status(const std::string&)> check_text;
};

// Reads a corpus in any format of docs/data.md, and the header of each recording. `paths` may name
// several, with commas between them; their ids then start with "1/", "2/" and so on.
absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const std::string& paths,
                                              const SpeechCorpusOptions& options);

// Refuses a clip whose length the options do not allow.
absl::Status CheckLength(const AudioClip& clip, const SpeechCorpusOptions& options);

}  // namespace lockstep
