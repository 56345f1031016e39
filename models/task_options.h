// What a task is made from.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "base/setting.h"
#include "eval/metrics/rouge.h"
#include "models/lora/lora_options.h"

namespace lockstep {

struct TaskOptions {
  std::string model;  // A preset, a folder, or a name on the hub.
  std::string model_options;
  bool new_vocabulary = false;
  bool grow_vocabulary = false;
  double dropout = 0.1;
  double label_smoothing = 0;
  bool recompute_activations = false;
  bool skip_bad_records = false;
  // The values that flags give to the settings of model families, by the flags' names.
  Json settings = Json::object();
  // A model writes no line breaks, so rougeLsum must find its sentences.
  RougeOptions rouge{.split_sentences = true};
  int command_timeout = 600;  // A corpus's command may be silent for so many seconds.
  LoraOptions lora = {};

  SettingGroup Settings() {
    return {
        "The model and its data",
        {{"model_options", model_options, "Changes to a preset, such as blocks=6,width=192.",
          Setting::kTrain},
         {"new_vocabulary", new_vocabulary,
          "Give a recognizer's folder a vocabulary from the training text, and new output layers.",
          Setting::kTrain},
         {"grow_vocabulary", grow_vocabulary,
          "Add the characters of the training text that the model lacks, and keep all that it "
          "knows. It is for CTC models and T5.",
          Setting::kTrain},
         {"dropout", InRange(dropout, 0, 0.99), "The share of activations that training drops.",
          Setting::kTrain},
         {"label_smoothing", InRange(label_smoothing, 0, 0.99),
          "The share of a token's target that is spread over the vocabulary, in a summarizer or an "
          "attention decoder.",
          Setting::kTrain},
         {"recompute_activations", recompute_activations,
          "Activation checkpointing: less memory and more time, for the same bits.",
          Setting::kTrain | Setting::kFreeOnResume},
         {"skip_bad_records", skip_bad_records,
          "List, count and leave out bad records, where the default is to stop.",
          Setting::kFreeOnResume}}};
  }
};

struct ModelSource {
  Json config;                                  // The folder's config.json, or the preset.
  std::optional<std::filesystem::path> folder;  // A preset has none.

  // Returns the name that starts a message about the config. It is empty for a preset.
  std::string ConfigPath() const { return folder ? *folder / "config.json" : ""; }
};

// Recognizers and summarizers share this flag.
inline Setting NumBeamsSetting(int64_t& field) {
  return {"num_beams", InRange(field, 1, 100),
          "The width of the beam search. Unless stored, 1 (greedy) for summaries and Whisper, and "
          "10 for other recognizers."};
}

// Whisper and the decoder-only models share the flag --prompt.
inline constexpr const char* kPromptHelp =
    "For a decoder-only model, the instruction, with {document} in it and \\n for a line break. "
    "The "
    "model stores it. For Whisper, names and terms that the speech may hold, in the spelling to "
    "use.";

}  // namespace lockstep
