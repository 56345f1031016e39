#include "trainer/train_flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>

#include "base/choice.h"
#include "base/command_line.h"
#include "eval/common_flags.h"
#include "eval/rouge_flags.h"

DEFINE_string(model, "conformer-tiny",
              "A preset (conformer-tiny, conformer-base, t5-tiny), or a model folder or hub name "
              "to start from.");
DEFINE_string(model_options, "", "Changes to a preset, such as blocks=6,width=192.");
DEFINE_string(train, "", "The training corpus. Without it, the demo runs.");
DEFINE_string(dev, "", "The corpus that chooses best/.");
DEFINE_string(out, "", "The folder for the run's files. Without it, a new one under runs/.");
DEFINE_uint64(seed, 0,
              "Decides the first weights, the order of the data, augmentation and dropout.");

DEFINE_int32(
    micro_batches, 8,
    "Micro-batches in a step, on all ranks together; so also the most ranks that have work.");
DEFINE_double(micro_batch_seconds, 24, "Seconds of padded audio in a micro-batch.");
DEFINE_int64(micro_batch_tokens, 2048,
             "Padded tokens of documents and summaries in a micro-batch.");
DEFINE_int64(micro_batch_examples, 0, "The most examples in a micro-batch. 0: as many as fit.");
DEFINE_int64(max_epochs, 0,
             "The run ends after so many epochs. 0: no limit, or 30 if --max_steps is 0 too.");
DEFINE_int64(max_steps, 0, "The run ends after so many steps. 0: no limit.");
DEFINE_string(eval_every, "1epoch",
              "Steps (500) or epochs (1epoch) between evaluations. One also ends the run.");
DEFINE_string(best_by, "", "The dev score that chooses best/, or loss. Without it, wer or rouge1.");
DEFINE_int64(log_every, 10, "Steps between the records in metrics.jsonl.");

DEFINE_double(learning_rate, 1e-3, "The rate that the warm-up and the decay multiply.");
DEFINE_int64(warmup_steps, 200, "Steps over which the rate rises from 0.");
DEFINE_string(
    schedule, "linear",
    "The rate's decay: constant, inverse_sqrt, or linear or cosine to 0 at the run's end.");
DEFINE_double(adam_beta1, 0.9, "AdamW's decay of the gradient's mean.");
DEFINE_double(adam_beta2, 0.98, "AdamW's decay of the gradient's mean square.");
DEFINE_double(weight_decay, 0.01, "For matrices and kernels; biases and norms have none.");
DEFINE_double(clip_norm, 5, "A step's gradient is scaled down to this norm. 0: never.");
DEFINE_double(dropout, 0.1, "The share of activations that training drops.");

DEFINE_string(
    reduction, "exact",
    "How gradients are summed: exact (the same bits on any number of ranks), fp32 or bf16.");
DEFINE_double(bucket_mb, 10, "MiB of gradient sums in each collective. 0: all in one.");

DEFINE_string(vocabulary, "char", "A preset's units: char, or SentencePiece's unigram or word.");
DEFINE_int32(vocabulary_size, 500, "The most units of a SentencePiece vocabulary.");
DEFINE_string(speeds, "0.9,1,1.1",
              "Speed perturbation: each use of a clip draws one of these. 1 turns it off.");
DEFINE_int32(frequency_masks, 2, "SpecAugment: bands masked in each clip.");
DEFINE_int32(frequency_mask_bins, 15, "SpecAugment: the widest band, of 80 bins.");
DEFINE_int32(time_masks, 2, "SpecAugment: stretches masked in each clip.");
DEFINE_int32(
    time_mask_frames, 40,
    "SpecAugment: the longest stretch, in 10 ms frames; also at most a tenth of the clip.");

DEFINE_double(label_smoothing, 0,
              "The share of a summary token's target that is spread over the vocabulary.");
DEFINE_double(rl_weight, 0,
              "The self-critical loss's share of a summarizer's loss; 0.99 is usual.");
DEFINE_string(rl_reward, "rougeL",
              "A ROUGE type's F1, or a weighted mean such as rouge1:1,rouge2:2.");
DEFINE_int32(rl_samples, 1, "Summaries sampled for each document.");
DEFINE_string(
    rl_baseline, "greedy",
    "A sample's baseline: the greedy summary's reward, or leave_one_out: the other samples' mean.");
DEFINE_double(temperature, 1, "Divides the logits of the policy that is sampled and rescored.");

namespace lockstep {
namespace {

constexpr int64_t kDefaultEpochs = 30;

struct Range {
  const char* flag;
  double value;
  double min;
  double max;

  template <typename Number>
  Range(const char* flag, Number value, double min, double max)
      : flag(flag), value(value), min(min), max(max) {}

  absl::Status Check() const {
    if (value >= min && value <= max) return absl::OkStatus();
    return BadInput("--", flag, " must be from ", min, " to ", max, ", not ", value);
  }
};

absl::Status CheckRanges() {
  for (const Range& range : std::initializer_list<Range>{
           {"micro_batches", FLAGS_micro_batches, 1, 65536},
           {"micro_batch_seconds", FLAGS_micro_batch_seconds, 0.1, 36000},
           {"micro_batch_tokens", FLAGS_micro_batch_tokens, 1, 1e9},
           {"micro_batch_examples", FLAGS_micro_batch_examples, 0, 1e9},
           {"label_smoothing", FLAGS_label_smoothing, 0, 0.99},
           {"rl_weight", FLAGS_rl_weight, 0, 1},
           {"rl_samples", FLAGS_rl_samples, 1, 1000},
           {"temperature", FLAGS_temperature, 0.01, 100},
           {"max_epochs", FLAGS_max_epochs, 0, 1e12},
           {"max_steps", FLAGS_max_steps, 0, 1e12},
           {"log_every", FLAGS_log_every, 1, 1e12},
           {"learning_rate", FLAGS_learning_rate, 0, 1000},
           {"warmup_steps", FLAGS_warmup_steps, 0, 1e12},
           {"adam_beta1", FLAGS_adam_beta1, 0, 0.999999},
           {"adam_beta2", FLAGS_adam_beta2, 0, 0.999999},
           {"weight_decay", FLAGS_weight_decay, 0, 1000},
           {"clip_norm", FLAGS_clip_norm, 0, 1e12},
           {"dropout", FLAGS_dropout, 0, 0.99},
           {"bucket_mb", FLAGS_bucket_mb, 0, 1e6},
           {"vocabulary_size", FLAGS_vocabulary_size, 3, 1e6},
           {"frequency_masks", FLAGS_frequency_masks, 0, 100},
           {"frequency_mask_bins", FLAGS_frequency_mask_bins, 0, kMelBins},
           {"time_masks", FLAGS_time_masks, 0, 100},
           {"time_mask_frames", FLAGS_time_mask_frames, 0, 1e6},
       }) {
    RETURN_IF_ERROR(range.Check());
  }
  return absl::OkStatus();
}

absl::StatusOr<SpeechOptions> SpeechOptionsFromFlags() {
  std::vector<double> speeds;
  for (const std::string_view speed : absl::StrSplit(FLAGS_speeds, ',')) {
    if (!absl::SimpleAtod(speed, &speeds.emplace_back())) {
      return BadInput("--speeds takes numbers with commas between them, not ",
                      Quoted(FLAGS_speeds));
    }
    RETURN_IF_ERROR(Range("speeds", speeds.back(), 0.5, 2).Check());
  }
  return SpeechOptions{.micro_batch_seconds = FLAGS_micro_batch_seconds,
                       .vocabulary = {.units = FLAGS_vocabulary, .size = FLAGS_vocabulary_size},
                       .augmentation = {.speeds = speeds,
                                        .frequency_masks = FLAGS_frequency_masks,
                                        .frequency_mask_bins = FLAGS_frequency_mask_bins,
                                        .time_masks = FLAGS_time_masks,
                                        .time_mask_frames = FLAGS_time_mask_frames}};
}

absl::Status AddSummaryFlags(const RougeOptions& rouge, SummaryOptions& options) {
  options.micro_batch_tokens = FLAGS_micro_batch_tokens;
  options.label_smoothing = FLAGS_label_smoothing;
  options.temperature = FLAGS_temperature;
  SelfCriticalOptions& self_critical = options.self_critical;
  self_critical = {.weight = FLAGS_rl_weight, .samples = FLAGS_rl_samples};
  ASSIGN_OR_RETURN(self_critical.reward, At("--rl_reward", RougeReward(FLAGS_rl_reward, rouge)));
  ASSIGN_OR_RETURN(self_critical.leave_one_out,
                   ParseChoice<bool>("--rl_baseline", FLAGS_rl_baseline,
                                     {{"greedy", false}, {"leave_one_out", true}}));
  if (self_critical.leave_one_out && self_critical.samples < 2) {
    return BadInput("--rl_baseline=leave_one_out needs --rl_samples of 2 or more");
  }
  return absl::OkStatus();
}

absl::StatusOr<TrainOptions> TrainOptionsFromFlags() {
  TrainOptions options{
      .plan = {.seed = FLAGS_seed,
               .micro_batches = FLAGS_micro_batches,
               .max_epochs = FLAGS_max_epochs == 0 && FLAGS_max_steps == 0 ? kDefaultEpochs
                                                                           : FLAGS_max_epochs,
               .max_steps = FLAGS_max_steps,
               .micro_batch_examples = FLAGS_micro_batch_examples},
      .reducer = {.bucket_bytes = std::llround(FLAGS_bucket_mb * (1 << 20))},
      .adamw = {.beta1 = FLAGS_adam_beta1,
                .beta2 = FLAGS_adam_beta2,
                .weight_decay = FLAGS_weight_decay},
      .schedule = {.learning_rate = FLAGS_learning_rate, .warmup_steps = FLAGS_warmup_steps},
      .clip_norm = FLAGS_clip_norm};
  ASSIGN_OR_RETURN(options.reducer.reduction, ParseChoice<Reduction>("--reduction", FLAGS_reduction,
                                                                     {{"exact", Reduction::kExact},
                                                                      {"fp32", Reduction::kFp32},
                                                                      {"bf16", Reduction::kBf16}}));
  ASSIGN_OR_RETURN(options.schedule.decay,
                   ParseChoice<Decay>("--schedule", FLAGS_schedule,
                                      {{"constant", Decay::kNone},
                                       {"inverse_sqrt", Decay::kInverseSqrt},
                                       {"linear", Decay::kLinear},
                                       {"cosine", Decay::kCosine}}));
  return options;
}

}  // namespace

absl::StatusOr<RunOptions> RunOptionsFromFlags() {
  RETURN_IF_ERROR(CheckRanges());
  RunOptions options{.task = TaskOptionsFromFlags(FLAGS_model),
                     .train_corpus = FLAGS_train,
                     .dev_corpus = FLAGS_dev,
                     .out = FLAGS_out,
                     .selection = {.best_by = FLAGS_best_by},
                     .log_every = FLAGS_log_every,
                     .flags = FlagsAsFlagfile(),
                     .shared_flags = FlagsThatRanksShare()};
  options.task.model_options = FLAGS_model_options;
  options.task.dropout = FLAGS_dropout;
  ASSIGN_OR_RETURN(options.selection.rouge, RougeOptionsFromFlags());
  RETURN_IF_ERROR(AddSummaryFlags(options.selection.rouge, options.task.summary));
  ASSIGN_OR_RETURN(options.task.speech, SpeechOptionsFromFlags());
  ASSIGN_OR_RETURN(options.train, TrainOptionsFromFlags());
  ASSIGN_OR_RETURN(options.job, JobOptionsFromFlags());
  ASSIGN_OR_RETURN(options.selection.interval,
                   At("--eval_every", Interval::Parse(FLAGS_eval_every)));
  return options;
}

}  // namespace lockstep
