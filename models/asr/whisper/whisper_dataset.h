// A speech corpus as Whisper's windows.
#pragma once

#include "models/asr/whisper/log_mel.h"
#include "models/asr/whisper/whisper_settings.h"
#include "models/objectives/objective.h"

namespace lockstep {

struct WhisperBatch : Batch {
  struct Window {
    int64_t place;         // It is the example's place in the batch.
    std::string language;  // It is the code that its records state, or empty.
    int64_t samples;       // The rest of the window is padding.
    Target target;         // Its tokens lack their prefix.
    bool has_timestamps;
  };
  // An example that is longer than a window is read while it is decoded.
  struct Recording {
    int64_t place;
    std::string language;
    AudioClip audio;
    std::string name;  // It starts a message.
  };

  void Pin() override {
    if (features.defined()) features = features.pin_memory();
  }

  at::Tensor features;  // They are [window, frame, bin].
  std::vector<Window> windows;
  std::vector<Recording> recordings;
  std::vector<int64_t> lost;  // These are the places of examples that could not be read.
  // The loss terms have these counts, which include what could not be read.
  std::vector<int64_t> counts;
  bool is_unlabelled = false;
};

enum class WhisperUse { kTrain, kEvaluate, kPredict };

struct WhisperDatasetOptions {
  WhisperUse use;
  Objectives objectives;
  bool skips_damaged_clips;
  // No window ends within a clip, so each window's reference is all that can be heard in it.
  bool keeps_clips_whole = false;
};

// Each utterance's language must be empty or one of the model's codes. `settings` and `log_mel`
// must outlive the dataset.
std::unique_ptr<Dataset> MakeWhisperDataset(SpeechCorpus corpus, const WhisperSettings& settings,
                                            const LogMel& log_mel, WhisperDatasetOptions options);

}  // namespace lockstep
