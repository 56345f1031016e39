#include <gflags/gflags.h>

#include <iostream>
#include <optional>

#include "base/choice.h"
#include "base/command_line.h"
#include "base/file.h"
#include "base/program.h"
#include "base/status.h"
#include "eval/rouge_flags.h"
#include "eval/score_report.h"

DEFINE_string(metric, "", "wer, cer or rouge.");
DEFINE_string(hyp, "", "The system's texts.");
DEFINE_string(ref, "", "The references. Without it, those in --hyp, as `evaluate` writes them.");
DEFINE_string(baseline, "", "Another system's texts, for a paired test.");
DEFINE_string(input_format, "auto",
              "jsonl (JSON Lines with id and text), table (an id and its text on each line), "
              "trn (sclite's), lines, or auto.");
DEFINE_string(target_field, "",
              "The field of --ref's JSON records that has the references, if it has none of the "
              "usual names.");
DEFINE_string(id_field, "", "The field of those records that has the id.");
DEFINE_string(
    normalize_text, "none",
    "For all texts of wer and cer: none, or some of nfkc,lower,upper,no_punctuation,cjk.");
DEFINE_int32(bootstrap, lockstep::kDefaultResamples,
             "Resamples for the 95% intervals and the paired test. 0: none.");
DEFINE_uint64(seed, 0, "Decides the resamples.");
DEFINE_bool(json, false, "Print the scores as JSON.");
DEFINE_bool(alignments, false,
            "First print each text with word errors, aligned with its reference.");
DEFINE_string(per_example, "", "A file for each example's scores, as JSON Lines.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Scores texts against references, with confidence intervals.

  tools/bazel run //eval:score -- --metric=wer --ref=text --hyp=decoded.txt --alignments
  tools/bazel run //eval:score -- --metric=rouge --ref=refs.jsonl --hyp=new.jsonl --baseline=old.jsonl)";

absl::Status CheckFlags() {
  if (FLAGS_metric.empty() || FLAGS_hyp.empty())
    return BadInput("--metric and --hyp are needed; see --help");
  RETURN_IF_ERROR(
      ParseChoice<bool>("--metric", FLAGS_metric, {{"wer", true}, {"cer", true}, {"rouge", true}})
          .status());
  RETURN_IF_ERROR(CheckRanges({{"bootstrap", FLAGS_bootstrap, 0, 1e6}}));
  if (FLAGS_alignments && (FLAGS_json || FLAGS_metric != "wer")) {
    return BadInput("--alignments goes with --metric=wer, and not with --json");
  }
  if (FLAGS_metric == "rouge" && FLAGS_normalize_text != "none")
    return BadInput("--normalize_text is for wer and cer; ROUGE has --rouge_tokenizer");
  for (const std::string& input : {FLAGS_ref, FLAGS_hyp, FLAGS_baseline}) {
    if (std::error_code ignored; std::filesystem::equivalent(input, FLAGS_per_example, ignored)) {
      return BadInput("--per_example would overwrite ", input);
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<TextPairs> ReadPairs(const std::string& hypotheses, TextLayout layout,
                                    const TextRules& rules) {
  ASSIGN_OR_RETURN(TextPairs pairs,
                   ReadTextPairs(FLAGS_ref.empty() ? FLAGS_hyp : FLAGS_ref, hypotheses, layout,
                                 {.target = FLAGS_target_field, .id = FLAGS_id_field}));
  if (FLAGS_normalize_text == "none") return pairs;
  const auto normalize = [&](std::string& text) {
    text = FLAGS_metric == "wer" ? rules.Spaced(rules.Apply(text)) : rules.Apply(text);
  };
  std::ranges::for_each(pairs.hypotheses, normalize);
  for (std::vector<std::string>& references : pairs.references)
    std::ranges::for_each(references, normalize);
  return pairs;
}

absl::Status Main(const Arguments&) {
  RETURN_IF_ERROR(CheckFlags());
  ReportOptions options{.metric = FLAGS_metric, .resamples = FLAGS_bootstrap, .seed = FLAGS_seed};
  ASSIGN_OR_RETURN(options.rouge, RougeOptionsFromFlags());
  ASSIGN_OR_RETURN(const TextLayout layout,
                   ParseChoice<TextLayout>("--input_format", FLAGS_input_format,
                                           {{"auto", TextLayout::kAuto},
                                            {"jsonl", TextLayout::kJson},
                                            {"table", TextLayout::kTable},
                                            {"trn", TextLayout::kTrn},
                                            {"lines", TextLayout::kLines}}));
  ASSIGN_OR_RETURN(const TextRules rules,
                   At("--normalize_text", TextRules::Parse(FLAGS_normalize_text)));
  ASSIGN_OR_RETURN(const TextPairs system, ReadPairs(FLAGS_hyp, layout, rules));
  if (FLAGS_ref.empty() && !system.has_reference_field)
    return BadInput("--ref is needed, as ", FLAGS_hyp, " has no \"reference\" fields");
  std::optional<TextPairs> baseline;
  if (!FLAGS_baseline.empty()) {
    ASSIGN_OR_RETURN(baseline, ReadPairs(FLAGS_baseline, layout, rules));
    if (baseline->references != system.references)
      return BadInput("--hyp and --baseline have different layouts; pass --input_format");
  }
  ASSIGN_OR_RETURN(Json report, ScoreReport(system, baseline ? &*baseline : nullptr, options));
  if (FLAGS_metric != "rouge") report["normalize_text"] = rules.Names();
  if (!FLAGS_per_example.empty()) {
    ASSIGN_OR_RETURN(const std::string lines, ExampleScores(system, options));
    RETURN_IF_ERROR(WriteFile(FLAGS_per_example, lines));
  }
  if (FLAGS_alignments) std::cout << AlignedErrors(system) << '\n';
  std::cout << (FLAGS_json ? JsonLine(report) : ReportAsText(report));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  // Files are scored as rouge-score would; only `evaluate` knows that its texts have lost their
  // lines.
  gflags::SetCommandLineOptionWithMode("rouge_sentences", "lines", gflags::SET_FLAGS_DEFAULT);
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
