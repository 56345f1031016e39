// From Whisper's windows and long recordings to texts with the times of their words.
#pragma once

#include "models/asr/whisper/whisper.h"
#include "models/asr/whisper/whisper_dataset.h"
#include "models/search/timed_words.h"

namespace lockstep {

struct Transcript {
  std::string language;  // It is empty if none is set, and the audio is silent.
  std::string text;
  std::vector<TimedWord> words;
};

struct Transcriber {
  // `decoder` is bound to the batch's windows. Each of those gets a language, even a silent one.
  std::vector<Transcript> OfWindows(const Aligning& decoder, const WhisperBatch& batch) const;

  // Holds one window in memory at a time. It calls `report` with the share that is done.
  absl::StatusOr<Transcript> OfRecording(const WhisperBatch::Recording& recording,
                                         const std::function<void(double)>& report) const;

  const Whisper& network;
  const WhisperSettings& settings;
  bool wants_words;  // Without this, a transcript may lack them.
};

}  // namespace lockstep
