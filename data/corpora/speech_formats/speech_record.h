// An utterance as a corpus states it, before its audio is looked for.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "data/audio/source.h"
#include "data/records/field_names.h"

namespace lockstep {

// In seconds of the recording as it is played, or in its samples.
struct Segment {
  double start = 0;
  std::optional<double> length;  // Without one, the rest.
  bool in_samples = false;
};

struct SpeechRecord {
  std::string id;
  std::string text;
  std::string speaker;
  std::string language;
  AudioSource audio;              // A path may be relative, or start with a placeholder.
  std::string_view audio_folder;  // Beside the file, where the format keeps its audio.
  int channel = kAllChannels;
  double speed = 1;
  std::optional<Segment> segment;
  // Where no channel is named, Kaldi and WeNet take the first, and other toolkits the mean.
  bool takes_first_channel = false;
  // The seconds from its start that NeMo would read of a recording of which Lockstep reads all.
  std::optional<double> nemo_seconds;
  std::vector<std::string> doubts;  // For a warning. Equal ones are counted together.
};

// How the user's corpora name their fields and where their relative paths may start.
struct SpeechReading {
  FieldNames fields;
  std::filesystem::path data_root;
  bool needs_text = true;  // Without this, a record may lack its transcript.
};

// Gets a record, or why it cannot be read, with the file and the line on which it starts.
using SpeechVisitor =
    absl::FunctionRef<void(absl::StatusOr<SpeechRecord>, const std::string& file, int64_t line)>;

}  // namespace lockstep
