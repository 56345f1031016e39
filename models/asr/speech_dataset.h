// A speech corpus as batches of a model's input, with their targets.
#pragma once

#include "models/asr/recognizer.h"
#include "models/asr/speech_settings.h"
#include "models/objectives/objective.h"

namespace lockstep {

struct SpeechBatch : Batch {
  void Pin() override {
    if (features.defined()) features = features.pin_memory();
  }

  at::Tensor features;           // They are [clip, time, ...], padded with zeros.
  std::vector<int64_t> lengths;  // Each clip has so many steps of features.
  std::vector<Target> targets;
  // Clips that could not be decoded are left out of the fields above. These two give their places
  // among the examples, and what they would have added to each term's count.
  std::vector<int64_t> lost;
  std::vector<int64_t> lost_counts;
  bool is_of_windows = false;  // Windows are later joined by the times of their words.
};

// What a dataset needs from its model. The tokenizer and the rules must outlive the dataset.
struct SpeechModel {
  SpeechFrontEnd front_end;
  const Tokenizer& tokenizer;
  const TextRules& text_rules;
  Objectives objectives;
  bool skips_damaged_clips;
};

// Unless `already_checked`, it warns of clips too short for their text, and refuses a training text
// that the vocabulary does not cover.
absl::StatusOr<std::unique_ptr<Dataset>> MakeSpeechDataset(SpeechCorpus corpus, SpeechModel model,
                                                           const SpeechOptions& options,
                                                           Split split,
                                                           bool already_checked = false);

// Cuts recordings without text into windows. Its Join needs the "words" of the windows' outputs.
std::unique_ptr<Dataset> MakeWindowedDataset(const SpeechCorpus& recordings, SpeechModel model,
                                             const SpeechOptions& options);

}  // namespace lockstep
