// A speech corpus as batches of a model's input, with their targets.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <vector>

#include "data/corpora/speech_corpus.h"
#include "data/tokenizers/vocabulary.h"
#include "models/asr/speech_settings.h"
#include "models/task.h"
#include "models/task_options.h"

namespace lockstep {

struct SpeechBatch : Batch {
  void Pin() override {
    if (features.defined()) features = features.pin_memory();
  }

  at::Tensor features;           // [clip, time, ...], padded with zeros.
  std::vector<int64_t> lengths;  // Of each clip's features.
  std::vector<std::vector<int>> targets;
  // Clips that could not be decoded are left out of the above. These are their places among the
  // examples, and what they would have added to each term's count.
  std::vector<int64_t> lost;
  std::vector<int64_t> lost_counts;
  bool is_of_windows = false;  // Those are joined by the times of their words.
};

// How a model takes its audio. Samples are at kFeatureSampleRate.
struct SpeechFrontEnd {
  int64_t min_samples;    // A clip that a high speed makes shorter is padded to this.
  int64_t frame_samples;  // From one output frame to the next.
  std::function<int64_t(int64_t samples)> output_frames;
  // Gives [time, ...]. `key` stands for one use of one clip. Any thread may call it.
  std::function<at::Tensor(std::span<const float> samples, const AugmentationOptions&,
                           RandomKey key)>
      features;
};

// What a dataset needs from its model. The references must outlive it.
struct SpeechModel {
  SpeechFrontEnd front_end;
  const Vocabulary& vocabulary;
  const SpeechSettings& settings;
  bool has_decoder;
  bool skips_damaged_clips;
};

// Unless `already_checked`, it warns of clips too short for their text, and refuses a training text
// that the vocabulary does not cover.
absl::StatusOr<std::unique_ptr<Dataset>> MakeSpeechDataset(SpeechCorpus corpus, SpeechModel model,
                                                           const SpeechOptions& options,
                                                           Split split,
                                                           bool already_checked = false);

// Recordings without text, in windows. To join those, it needs the "words" of their outputs.
std::unique_ptr<Dataset> MakeWindowedDataset(const SpeechCorpus& recordings, SpeechModel model,
                                             const SpeechOptions& options);

}  // namespace lockstep
