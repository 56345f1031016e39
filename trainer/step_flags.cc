#include "trainer/step_flags.h"

#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/text/choice.h"

const lockstep::FlagGroup plan_group("Steps");
DEFINE_uint64(seed, 0,
              "Decides the first weights, the order of the data, augmentation and dropout.");
DEFINE_int32(
    micro_batches, lockstep::PlanOptions().micro_batches,
    "Micro-batches in a step, on all ranks together; so also the most ranks that have work.");
DEFINE_int64(micro_batch_examples, 0, "The most examples in a micro-batch. 0: as many as fit.");
DEFINE_int64(max_epochs, 0,
             "The run ends after so many epochs. 0: no limit, or 30 if --max_steps is 0 too.");
DEFINE_int64(max_steps, 0, "The run ends after so many steps. 0: no limit.");

const lockstep::FlagGroup optimization_group("Optimization");
DEFINE_string(optimizer, "adamw", "adamw, adafactor, or sgd with Nesterov momentum.");
DEFINE_double(learning_rate, lockstep::Schedule().learning_rate,
              "The rate that the warm-up and the decay multiply. Adafactor's is relative to the "
              "weights' size; try 0.01.");
DEFINE_int64(warmup_steps, lockstep::Schedule().warmup_steps,
             "Steps over which the rate rises from 0.");
DEFINE_string(schedule, "linear",
              "The rate's decay: constant, inverse_sqrt, plateau, or linear or cosine to 0 at the "
              "run's end.");
DEFINE_double(plateau_factor, lockstep::Schedule().plateau_factor,
              "Multiplies the rate at each plateau.");
DEFINE_int64(plateau_patience, lockstep::Schedule().plateau_patience,
             "A plateau is more than so many evaluations without a new best.");
DEFINE_double(adam_beta1, lockstep::OptimizerOptions().adam_beta1,
              "AdamW's decay of the gradient's mean.");
DEFINE_double(adam_beta2, lockstep::OptimizerOptions().adam_beta2,
              "AdamW's decay of the gradient's mean square.");
DEFINE_double(momentum, lockstep::OptimizerOptions().momentum, "SGD's momentum.");
DEFINE_double(weight_decay, lockstep::OptimizerOptions().weight_decay,
              "For matrices and kernels; biases and norms have none.");
DEFINE_double(clip_norm, lockstep::UpdateOptions().clip_norm,
              "A step's gradient is scaled down to this norm. 0: never.");
DEFINE_double(
    gradient_noise, 0,
    "The variance of the noise added to the first clipped gradient. It falls as update^-0.55.");
DEFINE_double(ema_decay, 0,
              "Evaluate and save a moving average of the weights, with this decay, such as 0.999. "
              "0: the weights themselves.");

const lockstep::FlagGroup numerics_group("Numerics");
DEFINE_string(precision, "fp32",
              "Of matrix products in training: fp32, tf32 (GPUs only), bf16 or fp16. Weights "
              "and losses stay in fp32.");
DEFINE_int64(loss_scale_window, lockstep::StepOptions().loss_scale_window,
             "In fp16, so many steps without an overflow double the loss scale.");
DEFINE_int64(max_skipped_steps, lockstep::StepOptions().max_skipped_steps,
             "So many steps in a row with a gradient that is not finite end the run.");
DEFINE_int64(replica_check_every, lockstep::StepOptions().replica_check_every,
             "Steps between comparisons of the ranks' weights. 0: only before each checkpoint.");
DEFINE_string(
    reduction, "exact",
    "How gradients are summed: exact (the same bits on any number of ranks), fp32 or bf16.");
DEFINE_double(bucket_mb, 10, "MiB of gradient sums in each collective. 0: all in one.");
DEFINE_bool(shard_optimizer, false,
            "Each rank keeps the optimizer's state for its share of the weights alone. That saves "
            "memory, and with exact sums changes no bit.");

namespace lockstep {
namespace {

constexpr int64_t kDefaultEpochs = 30;

absl::StatusOr<UpdateOptions> UpdateOptionsFromFlags() {
  RETURN_IF_ERROR(CheckRanges({
      {"learning_rate", FLAGS_learning_rate, 0, 1000},
      {"warmup_steps", FLAGS_warmup_steps, 0, 1e12},
      {"plateau_factor", FLAGS_plateau_factor, 0.001, 0.999},
      {"plateau_patience", FLAGS_plateau_patience, 0, 1e6},
      {"adam_beta1", FLAGS_adam_beta1, 0, 0.999999},
      {"adam_beta2", FLAGS_adam_beta2, 0, 0.999999},
      {"momentum", FLAGS_momentum, 0, 0.999999},
      {"weight_decay", FLAGS_weight_decay, 0, 1000},
      {"clip_norm", FLAGS_clip_norm, 0, 1e12},
      {"gradient_noise", FLAGS_gradient_noise, 0, 1000},
      {"ema_decay", FLAGS_ema_decay, 0, 0.999999},
  }));
  UpdateOptions options{.optimizer = {.weight_decay = FLAGS_weight_decay,
                                      .adam_beta1 = FLAGS_adam_beta1,
                                      .adam_beta2 = FLAGS_adam_beta2,
                                      .momentum = FLAGS_momentum},
                        .schedule = {.learning_rate = FLAGS_learning_rate,
                                     .warmup_steps = FLAGS_warmup_steps,
                                     .plateau_factor = FLAGS_plateau_factor,
                                     .plateau_patience = FLAGS_plateau_patience},
                        .clip_norm = FLAGS_clip_norm,
                        .gradient_noise = FLAGS_gradient_noise,
                        .ema_decay = FLAGS_ema_decay};
  ASSIGN_OR_RETURN(options.optimizer.kind,
                   ParseChoice<OptimizerKind>("--optimizer", FLAGS_optimizer,
                                              {{"adamw", OptimizerKind::kAdamW},
                                               {"adafactor", OptimizerKind::kAdafactor},
                                               {"sgd", OptimizerKind::kSgd}}));
  ASSIGN_OR_RETURN(options.schedule.decay,
                   ParseChoice<Decay>("--schedule", FLAGS_schedule,
                                      {{"constant", Decay::kNone},
                                       {"inverse_sqrt", Decay::kInverseSqrt},
                                       {"linear", Decay::kLinear},
                                       {"cosine", Decay::kCosine},
                                       {"plateau", Decay::kPlateau}}));
  return options;
}

}  // namespace

absl::StatusOr<StepOptions> StepOptionsFromFlags() {
  RETURN_IF_ERROR(CheckRanges({
      {"micro_batches", FLAGS_micro_batches, 1, 65536},
      {"micro_batch_examples", FLAGS_micro_batch_examples, 0, 1e9},
      {"max_epochs", FLAGS_max_epochs, 0, 1e12},
      {"max_steps", FLAGS_max_steps, 0, 1e12},
      {"loss_scale_window", FLAGS_loss_scale_window, 1, 1e12},
      {"max_skipped_steps", FLAGS_max_skipped_steps, 1, 1e12},
      {"replica_check_every", FLAGS_replica_check_every, 0, 1e12},
      {"bucket_mb", FLAGS_bucket_mb, 0, 1e6},
  }));
  StepOptions options{
      .plan = {.seed = FLAGS_seed,
               .micro_batches = FLAGS_micro_batches,
               .max_epochs = FLAGS_max_epochs == 0 && FLAGS_max_steps == 0 ? kDefaultEpochs
                                                                           : FLAGS_max_epochs,
               .max_steps = FLAGS_max_steps,
               .micro_batch_examples = FLAGS_micro_batch_examples},
      .reducer = {.bucket_bytes = std::llround(FLAGS_bucket_mb * (1 << 20)),
                  .shards = FLAGS_shard_optimizer},
      .loss_scale_window = FLAGS_loss_scale_window,
      .max_skipped_steps = FLAGS_max_skipped_steps,
      .replica_check_every = FLAGS_replica_check_every};
  ASSIGN_OR_RETURN(options.update, UpdateOptionsFromFlags());
  if (FLAGS_shard_optimizer && options.update.optimizer.kind == OptimizerKind::kAdafactor)
    return BadInput("--shard_optimizer is for adamw and sgd; Adafactor's state is small already");
  ASSIGN_OR_RETURN(options.reducer.reduction, ParseChoice<Reduction>("--reduction", FLAGS_reduction,
                                                                     {{"exact", Reduction::kExact},
                                                                      {"fp32", Reduction::kFp32},
                                                                      {"bf16", Reduction::kBf16}}));
  return options;
}

}  // namespace lockstep
