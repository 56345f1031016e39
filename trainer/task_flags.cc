#include "trainer/task_flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/text/choice.h"
#include "eval/common_flags.h"
#include "eval/metrics/metrics.h"

const lockstep::FlagGroup model_group("The model");
DEFINE_string(model_options, "", "Changes to a preset, such as blocks=6,width=192.");
DEFINE_double(dropout, lockstep::TaskOptions().dropout,
              "The share of activations that training drops.");
DEFINE_double(label_smoothing, 0,
              "The share of a token's target that is spread over the vocabulary, in a summarizer "
              "or an attention decoder.");
DEFINE_bool(recompute_activations, false,
            "Activation checkpointing: less memory and more time, for the same bits.");

const lockstep::FlagGroup speech_group("Speech", lockstep::kSpeechTopic);
DEFINE_double(micro_batch_seconds, lockstep::SpeechOptions().micro_batch_seconds,
              "Seconds of padded audio in a micro-batch.");
DEFINE_bool(new_vocabulary, false,
            "Give a model folder a vocabulary from the training text, and new output layers.");
DEFINE_string(vocabulary, "char",
              "A new vocabulary's units: char, or SentencePiece's unigram or word.");
DEFINE_int32(vocabulary_size, lockstep::VocabularyOptions().size,
             "The most units of a SentencePiece vocabulary.");
DEFINE_string(speeds, "0.9,1,1.1",
              "Speed perturbation: each use of a clip draws one of these. 1 turns it off.");
DEFINE_string(ctc_weight, "auto",
              "CTC's share of the loss beside an attention decoder's. 0.3 unless stored.");
DEFINE_string(attention_loss_per, "auto",
              "What divides the decoder's loss: token, or utterance as in WeNet and ESPnet. token "
              "unless stored.");

const lockstep::FlagGroup masks_group("The Conformer's SpecAugment", lockstep::kSpecAugmentTopic);
DEFINE_int32(frequency_masks, lockstep::AugmentationOptions().frequency_masks,
             "Bands masked in each clip.");
DEFINE_int32(frequency_mask_bins, lockstep::AugmentationOptions().frequency_mask_bins,
             "The widest band, of 80 bins.");
DEFINE_int32(time_masks, lockstep::AugmentationOptions().time_masks,
             "Stretches masked in each clip.");
DEFINE_int32(time_mask_frames, lockstep::AugmentationOptions().time_mask_frames,
             "The longest stretch, in 10 ms frames; also at most a tenth of the clip.");

const lockstep::FlagGroup wav2vec2_group("wav2vec 2.0", lockstep::kWav2Vec2Topic);
DEFINE_bool(train_feature_encoder, false,
            "Also train the convolutions, which are frozen by default.");
DEFINE_double(mask_time_prob, lockstep::SpeechOptions().mask_time_prob,
              "About this share of the frames is masked, in place of SpecAugment.");
DEFINE_double(layer_drop, lockstep::SpeechOptions().layer_drop,
              "The chance that a micro-batch skips a Transformer layer.");

const lockstep::FlagGroup summaries_group("Summaries", lockstep::kSummariesTopic);
DEFINE_int64(micro_batch_tokens, lockstep::SummaryOptions().micro_batch_tokens,
             "Padded tokens of documents and summaries in a micro-batch.");
DEFINE_double(rl_weight, 0,
              "The self-critical loss's share of a summarizer's loss; 0.99 is usual.");
DEFINE_string(rl_reward, "rougeL",
              "A ROUGE type's F1, or a weighted mean such as rouge1:1,rouge2:2.");
DEFINE_int32(rl_samples, 1, "Summaries sampled for each document.");
DEFINE_string(
    rl_baseline, "greedy",
    "A sample's baseline: the greedy summary's reward, or leave_one_out: the other samples' mean.");
DEFINE_double(rl_temperature, 1, "Divides the logits of the policy that is sampled and rescored.");

namespace lockstep {
namespace {

absl::Status AddSpeechFlags(SpeechOptions& options) {
  std::vector<double> speeds;
  for (const std::string_view speed : absl::StrSplit(FLAGS_speeds, ',')) {
    if (!absl::SimpleAtod(speed, &speeds.emplace_back())) {
      return BadInput("--speeds takes numbers with commas between them, not ",
                      Quoted(FLAGS_speeds));
    }
    RETURN_IF_ERROR(CheckRanges({{"speeds", speeds.back(), 0.5, 2}}));
  }
  options.micro_batch_seconds = FLAGS_micro_batch_seconds;
  options.vocabulary.size = FLAGS_vocabulary_size;
  ASSIGN_OR_RETURN(options.vocabulary.units,
                   ParseChoice<VocabularyUnits>("--vocabulary", FLAGS_vocabulary,
                                                {{"char", VocabularyUnits::kChar},
                                                 {"unigram", VocabularyUnits::kUnigram},
                                                 {"word", VocabularyUnits::kWord}}));
  options.augmentation = {.speeds = speeds,
                          .frequency_masks = FLAGS_frequency_masks,
                          .frequency_mask_bins = FLAGS_frequency_mask_bins,
                          .time_masks = FLAGS_time_masks,
                          .time_mask_frames = FLAGS_time_mask_frames};
  options.settings.update(SettingsFromFlags({"ctc_weight", "attention_loss_per"}));
  options.train_feature_encoder = FLAGS_train_feature_encoder;
  options.mask_time_prob = FLAGS_mask_time_prob;
  options.layer_drop = FLAGS_layer_drop;
  return absl::OkStatus();
}

absl::Status AddSummaryFlags(const RougeOptions& rouge, SummaryOptions& options) {
  for (const auto& [name, value] : ChangedFlags()) {
    LOG_IF(WARNING, FLAGS_rl_weight == 0 && name.starts_with("rl_"))
        << "--" << name << " does nothing without --rl_weight";
  }
  options.micro_batch_tokens = FLAGS_micro_batch_tokens;
  options.temperature = FLAGS_rl_temperature;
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

}  // namespace

absl::Status AddTaskFlags(const RougeOptions& rouge, TaskOptions& options) {
  RETURN_IF_ERROR(CheckRanges({
      {"dropout", FLAGS_dropout, 0, 0.99},
      {"micro_batch_seconds", FLAGS_micro_batch_seconds, 0.1, 36000},
      {"vocabulary_size", FLAGS_vocabulary_size, 3, 1e6},
      {"frequency_masks", FLAGS_frequency_masks, 0, 100},
      {"frequency_mask_bins", FLAGS_frequency_mask_bins, 0, kMelBins},
      {"time_masks", FLAGS_time_masks, 0, 100},
      {"time_mask_frames", FLAGS_time_mask_frames, 0, 1e6},
      {"mask_time_prob", FLAGS_mask_time_prob, 0, 1},
      {"layer_drop", FLAGS_layer_drop, 0, 0.99},
      {"micro_batch_tokens", FLAGS_micro_batch_tokens, 1, 1e9},
      {"label_smoothing", FLAGS_label_smoothing, 0, 0.99},
      {"rl_weight", FLAGS_rl_weight, 0, 1},
      {"rl_samples", FLAGS_rl_samples, 1, 1000},
      {"rl_temperature", FLAGS_rl_temperature, 0.01, 100},
  }));
  options.model_options = FLAGS_model_options;
  options.new_vocabulary = FLAGS_new_vocabulary;
  options.dropout = FLAGS_dropout;
  options.label_smoothing = FLAGS_label_smoothing;
  options.recompute_activations = FLAGS_recompute_activations;
  RETURN_IF_ERROR(AddSpeechFlags(options.speech));
  return AddSummaryFlags(rouge, options.summary);
}

}  // namespace lockstep
