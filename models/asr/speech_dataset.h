// A speech corpus as batches of normalised filter banks with their CTC targets.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "data/normalization.h"
#include "data/speech_corpus.h"
#include "data/vocabulary.h"
#include "models/registry.h"
#include "models/task.h"

namespace lockstep {

struct SpeechBatch : Batch {
  void Pin() override { features = features.pin_memory(); }

  at::Tensor features;          // [clip, frame, bin], padded with zeros.
  std::vector<int64_t> frames;  // Of each clip.
  std::vector<std::vector<int>> targets;
};

// What a dataset needs from its model. The references must outlive it.
struct SpeechFrontEnd {
  const Vocabulary& vocabulary;
  const Normalization& normalization;  // Read only when a batch is loaded.
  int64_t min_frames;                  // A clip that a high speed makes shorter is padded to this.
  int64_t (*output_frames)(int64_t input_frames);
};

// Warns of clips too short for their text unless `quiet`, and refuses a training text that the
// vocabulary does not cover.
absl::StatusOr<std::unique_ptr<Dataset>> MakeSpeechDataset(SpeechCorpus corpus,
                                                           const SpeechFrontEnd& front_end,
                                                           const SpeechOptions& options,
                                                           Split split, bool quiet = false);

// The clips, spread evenly over the corpus, from which MeasureNormalization should work.
std::vector<AudioClip> NormalizationSample(const SpeechCorpus& corpus);

absl::StatusOr<Normalization> MeasureNormalization(std::span<const AudioClip> clips, SharedMap map);

}  // namespace lockstep
