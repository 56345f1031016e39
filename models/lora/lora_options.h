// Low-rank adaptation (Hu et al. 2021) freezes a model, and trains a small update beside each of
// its chosen linear layers.
#pragma once

#include <string>

#include "base/setting.h"

namespace lockstep {

inline constexpr int64_t kMaxLoraRank = 4096;

struct LoraOptions {
  int64_t rank = 0;
  double alpha = 0;
  double dropout = 0;
  // These are lists of patterns, with commas between them.
  std::string targets = {};
  std::string train_whole = {};
  std::string base_model = {};

  SettingGroup Settings() {
    return {
        "LoRA",
        {{"lora_rank", InRange(rank, 0, kMaxLoraRank),
          "Freeze the model, and train adapters of this rank, such as 16. With 0 the whole model "
          "trains, unless --model is an adapter.",
          Setting::kTrain},
         {"lora_alpha", InRange(alpha, 0, 1e6),
          "An adapter's output is multiplied by alpha / rank. 0 stands for twice the rank.",
          Setting::kTrain},
         {"lora_dropout", InRange(dropout, 0, 0.99),
          "The share of an adapter's inputs that training drops.", Setting::kTrain},
         {"lora_targets", targets,
          "The linear layers that get adapters, such as q_proj,v_proj or decoder. By default, all "
          "those in the model's blocks.",
          Setting::kTrain},
         {"lora_train_whole", train_whole,
          "Modules that train in full beside the adapters, such as *norm. A CTC model's "
          "output layers always do.",
          Setting::kTrain},
         {"base_model", base_model,
          "Where an adapter's base model is now, if the adapter names another folder or hub name.",
          Setting::kFreeOnResume | Setting::kPerMachine}}};
  }
};

}  // namespace lockstep
