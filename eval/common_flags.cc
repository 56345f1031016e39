#include "eval/common_flags.h"

#include <absl/strings/str_split.h>
#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/status.h"
#include "data/batching/batch_plan.h"
#include "eval/corpus_flags.h"
#include "models/io/model_folder.h"

const lockstep::FlagGroup ranks_group("Ranks");
DEFINE_int32(
    nproc, 0,
    "Ranks to start here. 0: every GPU, else every core, as the work and the memory allow.");
DEFINE_int32(threads, 1, "Threads of each rank. Unlike --nproc, it may change the bits.");
DEFINE_int32(loader_threads, 0,
             "Threads of each rank that load batches. They change no bit. 0: the rank's spare "
             "cores, up to 8.");
DEFINE_string(device, "auto", "cpu, cuda, or auto: cuda if the build has it and finds a GPU.");
DEFINE_string(backend, "auto",
              "shm, gloo, nccl, or auto: nccl on GPUs, shm on one machine, and else gloo.");
DEFINE_int32(timeout, 600, "The job ends after so many seconds without progress on any rank.");

const lockstep::FlagGroup bad_records_group("Bad records");
DEFINE_bool(skip_bad_records, false,
            "List, count and leave out bad records, where the default is to stop.");

const lockstep::FlagGroup search_group("Decoding (auto: as the model has stored it)",
                                       lockstep::kBeamsTopic);
DEFINE_string(
    num_beams, "auto",
    "The width of the beam search. Unless stored, 1 (greedy) for summaries and 10 for speech.");

const lockstep::FlagGroup speech_batches_group("Batches of speech in evaluation",
                                               lockstep::kSpeechTopic);
DEFINE_double(
    eval_batch_seconds, lockstep::SpeechOptions().eval_batch_seconds,
    "Seconds of padded audio that are decoded together. A GPU is faster with more, such as "
    "300. It may change the last bits of a result.");

const lockstep::FlagGroup text_batches_group("Batches of documents in evaluation",
                                             lockstep::kSummariesTopic);
DEFINE_int64(
    eval_batch_tokens, lockstep::SummaryOptions().eval_batch_tokens,
    "Padded tokens that are decoded together. A GPU is faster with more, such as 65536. It "
    "may change the last bits of a result.");

const lockstep::FlagGroup recognizer_group(
    "A recognizer's text and decoding (auto: as the model has stored it)", lockstep::kSpeechTopic);
DEFINE_string(normalize_text, "auto",
              "For transcripts and outputs: none, or some of nfkc, lower, upper, lower_turkish, "
              "upper_turkish, no_punctuation and cjk, with commas between them.");
DEFINE_string(
    decoder, "auto",
    "ctc_greedy, ctc_prefix_beam, attention or attention_rescoring. Unless stored, the last if the "
    "model has an attention decoder, and else the first. --num_beams sets the width.");
DEFINE_string(decoding_ctc_weight, "auto",
              "CTC's share of a score in the two decoders with attention. 0.3 unless stored.");

const lockstep::FlagGroup text_group(
    "A summarizer's input and decoding (auto: as the model has stored it)",
    lockstep::kSummariesTopic);
DEFINE_string(prefix, "auto", "Goes before each document.");
DEFINE_string(max_source_tokens, "auto",
              "Longer documents are cut, and counted. 512 unless stored.");
DEFINE_string(max_target_tokens, "auto",
              "Longer summaries are cut in the loss alone, and counted. 128 unless stored.");
DEFINE_string(min_new_tokens, "auto", "A generated summary cannot end sooner. 0 unless stored.");
DEFINE_string(max_new_tokens, "auto", "A generated summary is cut here. 128 unless stored.");
DEFINE_string(no_repeat_ngram_size, "auto",
              "No run of so many tokens is generated twice. 0 (no limit) unless stored.");
DEFINE_string(length_penalty, "auto",
              "Beams compete by log-probability over length to this power. 1 unless stored.");

namespace lockstep {

absl::StatusOr<JobOptions> JobOptionsFromFlags() {
  JobOptions options{.nproc = FLAGS_nproc,
                     .threads = FLAGS_threads,
                     .device = FLAGS_device,
                     .backend = FLAGS_backend,
                     .timeout = std::chrono::seconds(FLAGS_timeout)};
  RETURN_IF_ERROR(CheckJobOptions(options));
  return options;
}

absl::StatusOr<Precision> PrecisionFromFlag(const char* name) {
  const std::string flag = absl::StrCat("--", name);
  ASSIGN_OR_RETURN(const Precision precision,
                   ParsePrecision(flag, gflags::GetCommandLineFlagInfoOrDie(name).current_value));
  if (precision == Precision::kTf32 && (FLAGS_device == "cpu" || CountGpus() == 0))
    return BadInput(flag, "=tf32 needs a GPU");
  return precision;
}

absl::StatusOr<EvaluationOptions> EvaluationOptionsFromFlags(const char* precision_flag) {
  RETURN_IF_ERROR(CheckRanges({{"loader_threads", FLAGS_loader_threads, 0, 256},
                               {"eval_batch_seconds", FLAGS_eval_batch_seconds, 0.1, 36000},
                               {"eval_batch_tokens", FLAGS_eval_batch_tokens, 1, 1e9}}));
  ASSIGN_OR_RETURN(const Precision precision, PrecisionFromFlag(precision_flag));
  return EvaluationOptions{precision, FLAGS_loader_threads};
}

Json SettingsFromFlags(std::initializer_list<const char*> names) {
  Json settings = Json::object();
  for (const char* name : names) {
    const std::string value = gflags::GetCommandLineFlagInfoOrDie(name).current_value;
    if (value != "auto") settings[name] = ValueOfText(value);
  }
  return settings;
}

TaskOptions TaskOptionsFromFlags(const std::string& model) {
  TaskOptions options{.model = model,
                      .skip_bad_records = FLAGS_skip_bad_records,
                      .changed_topics = ChangedTopics()};
  options.speech.eval_batch_seconds = FLAGS_eval_batch_seconds;
  options.summary.eval_batch_tokens = FLAGS_eval_batch_tokens;
  options.speech.sources = SpeechSourcesFromFlags();
  options.speech.sources.command_timeout = FLAGS_timeout;
  options.speech.settings =
      SettingsFromFlags({"normalize_text", "decoder", "num_beams", "decoding_ctc_weight"});
  options.summary.fields = FieldNamesFromFlags();
  options.summary.settings =
      SettingsFromFlags({"max_source_tokens", "max_target_tokens", "min_new_tokens",
                         "max_new_tokens", "no_repeat_ngram_size", "num_beams", "length_penalty"});
  if (FLAGS_prefix != "auto") options.summary.settings["prefix"] = FLAGS_prefix;
  return options;
}

std::string FlagsThatRanksShare() {
  constexpr std::string_view kLocal[] = {"--train",     "--dev",           "--data",    "--model",
                                         "--out",       "--threads",       "--timeout", "--nproc",
                                         "--data_root", "--loader_threads"};
  std::string shared;
  for (const std::string_view line : absl::StrSplit(FlagsAsFlagfile(), '\n')) {
    if (std::ranges::count(kLocal, line.substr(0, line.find('='))) == 0) shared += line;
  }
  return shared;
}

Workload EvaluationWorkload(Task& task, const Dataset& dataset) {
  // The weights, the copy being loaded, and room for LibTorch and activations.
  return {.useful_ranks = std::ssize(PlanEvaluation(dataset.lengths(), dataset.budget())),
          .memory_bytes_per_rank = 8 * CountParameters(task.module()) + (1 << 30),
          .identity = {{"flags", FlagsThatRanksShare()},
                       {"data or vocabulary", Digest(dataset)},
                       {"decoding", task.DecodingSettings().dump()}}};
}

}  // namespace lockstep
