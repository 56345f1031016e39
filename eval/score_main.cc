#include <absl/strings/str_join.h>
#include <gflags/gflags.h>

#include <iostream>

#include "base/file.h"
#include "base/program/command_line.h"
#include "base/program/program.h"
#include "base/setting.h"
#include "base/status.h"
#include "base/text/text.h"
#include "eval/scoring/score_report.h"

DEFINE_string(metric, "",
              "wer, cer or rouge. Without it, the outputs of `evaluate` are scored as `evaluate` "
              "scored them.");
DEFINE_string(hyp, "", "The system's texts.");
DEFINE_string(ref, "",
              "The references, or any corpus that `train` reads. Without it, those in --hyp, as "
              "`evaluate` and NeMo write them.");
DEFINE_string(baseline, "",
              "Another system's texts, for a paired test. Give it once for each system.");
DEFINE_string(
    normalize_text, "none",
    "For all texts of wer and cer: none, or some of whisper_english, whisper_basic, nfkc, lower, "
    "upper, lower_turkish, upper_turkish, no_punctuation and cjk, with commas between them.");
DEFINE_bool(json, false, "Print the scores as JSON.");
DEFINE_bool(alignments, false,
            "First print each text with word errors, aligned with its reference.");
DEFINE_string(per_example, "", "A file for each example's scores, as JSON Lines.");

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Scores texts against references, with confidence intervals.

  tools/bazel run //eval:score -- --hyp=runs/new/test/hypotheses.jsonl --baseline=runs/old/test/hypotheses.jsonl
  tools/bazel run //eval:score -- --metric=wer --ref=text --hyp=decoded.txt --alignments
  tools/bazel run //eval:score -- --metric=rouge --ref=refs.jsonl --hyp=new.jsonl --baseline=old.jsonl)";

// An empty value drops those before it, as any later flag replaces an earlier one.
std::vector<std::string> Baselines() {
  const std::vector<std::string> given = AllValuesOf("baseline");
  return {std::find(given.rbegin(), given.rend(), "").base(), given.end()};
}

absl::Status CheckFlags() {
  if (FLAGS_metric.empty() || FLAGS_hyp.empty())
    return BadInput("--metric and --hyp are needed; see --help");
  RETURN_IF_ERROR(
      ParseChoice<bool>("--metric", FLAGS_metric, {{"wer", true}, {"cer", true}, {"rouge", true}})
          .status());
  if (FLAGS_alignments && (FLAGS_json || FLAGS_metric != "wer")) {
    return BadInput("--alignments goes with --metric=wer, and not with --json");
  }
  if (FLAGS_metric == "rouge" && FLAGS_normalize_text != "none")
    return BadInput("--normalize_text is for wer and cer; ROUGE has --rouge_tokenizer");
  for (const std::string& input : Joined({{FLAGS_ref, FLAGS_hyp}, Baselines()})) {
    if (std::error_code ignored; std::filesystem::equivalent(input, FLAGS_per_example, ignored)) {
      return BadInput("--per_example would overwrite ", input);
    }
  }
  return absl::OkStatus();
}

// Returns the flags that the scores.json beside --hyp has, as far as this program has them too.
std::map<std::string, std::string> FlagsOfEvaluation() {
  const std::filesystem::path outputs = FLAGS_hyp;
  if (outputs.filename() != "hypotheses.jsonl") return {};
  Json scores = ReadJsonObject(outputs.parent_path() / "scores.json").value_or(Json());
  std::map<std::string, std::string> flags;
  for (const auto& [name, value] : scores[kScoreFlagsKey].items()) {
    if (name == "metric" || name == "normalize_text" ||
        ValuesOf(RougeOptions().Settings().settings).contains(name))
      flags[name] = AsText(value);
  }
  // Unlike the references in --hyp, those of --ref have not been through the model's own rules.
  const std::string of_model = StringField(scores, "normalize_text").value_or("none");
  if (!FLAGS_ref.empty() && of_model != "none" && flags.contains("normalize_text")) {
    std::string& rules = flags["normalize_text"];
    rules = rules == "none" ? of_model : absl::StrCat(of_model, ",", rules);
  }
  return flags;
}

// Without --metric, it puts the flags of `evaluate` under the user's. Otherwise it names the flags
// that differ.
absl::Status FollowEvaluation() {
  const std::map<std::string, std::string> flags = FlagsOfEvaluation();
  if (!flags.contains("metric")) return absl::OkStatus();
  if (!FLAGS_metric.empty() && (FLAGS_metric == "rouge") != (flags.at("metric") == "rouge"))
    return absl::OkStatus();
  Arguments others;
  for (const auto& [name, value] : flags) {
    const bool is_open = name == "metric" ? FLAGS_metric.empty() : AllValuesOf(name).empty();
    if (is_open && FlagText(name) != value) others.push_back(absl::StrCat("--", name, "=", value));
  }
  if (FLAGS_metric.empty()) return SetFlags(others);
  if (!others.empty()) {
    std::cerr << "note: to repeat the figures in scores.json, add "
              << Printable(absl::StrJoin(others, " ")) << ", or leave out --metric\n";
  }
  return absl::OkStatus();
}

absl::Status Main(const Arguments&) {
  RETURN_IF_ERROR(FollowEvaluation());
  RETURN_IF_ERROR(CheckFlags());
  ReportOptions options{.metric = FLAGS_metric};
  RETURN_IF_ERROR(ReadFlags(options.Settings()));
  ASSIGN_OR_RETURN(const TextRules rules,
                   At("--normalize_text", TextRules::Parse(FLAGS_normalize_text)));
  PairOptions reading;
  RETURN_IF_ERROR(ReadFlags({reading.Settings()}));
  reading.ReadFor(FLAGS_metric, rules);
  const std::string& references = FLAGS_ref.empty() ? FLAGS_hyp : FLAGS_ref;
  ASSIGN_OR_RETURN(const TextPairs system, ReadTextPairs(references, FLAGS_hyp, reading));
  if (FLAGS_ref.empty() && !system.has_two_fields)
    return BadInput("--ref is needed, as ", FLAGS_hyp, " has no \"reference\" fields");
  std::vector<TextPairs> baselines;
  for (const std::string& path : Baselines()) {
    ASSIGN_OR_RETURN(baselines.emplace_back(), ReadTextPairs(references, path, reading));
    if (baselines.back().reference_layout != system.reference_layout ||
        baselines.back().ids.size() != system.ids.size())
      return BadInput(
          "--hyp and --baseline differ in their layout or their number of texts; see "
          "--input_format");
  }
  ASSIGN_OR_RETURN(Json report, ScoreReport(system, baselines, options));
  if (FLAGS_metric != "rouge") report["normalize_text"] = rules.Names();
  if (!FLAGS_per_example.empty()) {
    ASSIGN_OR_RETURN(const std::string lines, ExampleScores(system, options));
    RETURN_IF_ERROR(WriteThrough(FLAGS_per_example, lines));
  }
  if (FLAGS_alignments) std::cout << AlignedErrors(system) << '\n';
  std::cout << (FLAGS_json ? JsonLine(report) : ReportAsText(report));
  return absl::OkStatus();
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareFlags({lockstep::PairOptions().Settings()});
  lockstep::DeclareFlags(lockstep::ReportOptions().Settings());
  return lockstep::RunProgram(argc, argv, lockstep::kUsage, lockstep::Main);
}
