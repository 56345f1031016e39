// What the flags tell a task.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "base/json.h"
#include "data/corpora/speech_corpus.h"
#include "data/corpora/summary_corpus.h"
#include "data/features/augmentation.h"
#include "data/tokenizers/vocabulary.h"
#include "models/flag_topics.h"

namespace lockstep {

struct SpeechOptions {
  // Of padded audio. It sets the memory that a rank needs, and is part of the recipe.
  double micro_batch_seconds = 24;
  double eval_batch_seconds = 30;  // The same for evaluation and prediction.
  SpeechSources sources;
  VocabularyOptions vocabulary;  // For a new one.
  AugmentationOptions augmentation;
  // Changes to the model's stored settings, such as "decoder" and "normalize_text".
  Json settings = Json::object();

  // Of wav2vec 2.0.
  bool train_feature_encoder = false;
  double mask_time_prob = 0.05;
  double layer_drop = 0.1;

  int64_t nbest = 0;           // Hypotheses among the details of a prediction.
  double window_seconds = 30;  // A longer recording without a transcript is cut into such windows.
};

// How good `text` is beside its references, from 0 to 1.
using Reward =
    std::function<double(std::span<const std::string> references, std::string_view text)>;

struct SelfCriticalOptions {
  // The loss is weight * rl + (1 - weight) * ml. At 0, nothing is sampled.
  double weight = 0;
  int samples = 1;  // For each source.
  // A sample's baseline is the mean reward of the source's other samples, not the greedy summary's.
  bool leave_one_out = false;
  Reward reward;
};

struct SummaryOptions {
  // Of padded sources and targets. It sets the memory that a rank needs, and is part of the recipe.
  int64_t micro_batch_tokens = 2048;
  int64_t eval_batch_tokens = 8192;  // The same for evaluation and prediction.
  FieldNames fields;
  bool each_line = false;  // Of an unlabelled text file is a document.
  // Changes to the model's stored settings, such as "prefix" and "num_beams".
  Json settings = Json::object();
  SelfCriticalOptions self_critical;
  double temperature = 1;                 // Of all sampling.
  std::optional<uint64_t> sampling_seed;  // With one, Predict samples.
};

struct TaskOptions {
  std::string model;            // A preset, a folder, or a name on the hub.
  std::string model_options;    // Changes to a preset: "blocks=2,width=64".
  bool new_vocabulary = false;  // In place of the one that a folder has.
  double dropout = 0.1;
  double label_smoothing = 0;
  bool recompute_activations = false;  // Less memory and more time, for the same bits.
  bool skip_bad_records = false;
  SpeechOptions speech;
  SummaryOptions summary;
  // For each topic in which the user has set flags, one of their names.
  std::map<std::string, std::string> changed_topics;
};

struct ModelSource {
  Json config;                                  // The folder's config.json, or the preset.
  std::optional<std::filesystem::path> folder;  // Absent for a preset.
};

}  // namespace lockstep
