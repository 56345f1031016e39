// The options of other trainers that users type most often, with Lockstep's flags for them.
#pragma once

#include <string_view>

namespace lockstep {

struct ForeignFlag {
  std::string_view theirs;  // It has names with spaces between them.
  std::string_view ours;    // The entry counts only in a program that has this flag.
  std::string_view advice = {};
};

inline constexpr ForeignFlag kForeignFlags[] = {
    {"lr", "learning_rate"},
    {"batch_size per_device_train_batch_size train_batch_size", "micro_batch_examples",
     ". A step has --micro_batches micro-batches, whatever the number of ranks, so "
     "--micro_batches=4 --micro_batch_examples=8 gives steps of up to 32 examples"},
    {"batch_size per_device_eval_batch_size", "eval_batch_tokens",
     " for summaries, or --eval_batch_seconds for speech"},
    {"gradient_accumulation_steps update_freq accum_grad", "micro_batches",
     ", which counts a step's micro-batches on all ranks together"},
    {"output_dir output_folder save_dir model_dir output", "out"},
    {"model_name_or_path model_name", "model"},
    {"epochs num_epochs num_train_epochs number_of_epochs", "max_epochs"},
    {"train_file train_data", "train"},
    {"validation_file cv_data valid", "dev"},
    {"test_file test_data test", "data"},
    {"lr_scheduler_type lr_scheduler", "schedule"},
    {"max_grad_norm", "clip_norm"},
    {"eval_steps", "eval_every"},
    {"save_steps", "checkpoint_every"},
    {"logging_steps", "log_every"},
    {"bf16 fp16", "precision", ", as in --precision=bf16"},
    {"gradient_checkpointing", "recompute_activations"},
    {"resume resume_from_checkpoint", "out", " alone, which resumes the run in that folder"},
};

}  // namespace lockstep
