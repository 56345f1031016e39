#include "eval/scoring/score_report.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>

#include "base/status.h"
#include "base/text/text.h"
#include "eval/scoring/bootstrap.h"
#include "eval/scoring/word_errors.h"

namespace lockstep {
namespace {

absl::StatusOr<Scorer> ScorerFor(const TextPairs& pairs, const ReportOptions& options) {
  if (options.metric == "rouge") {
    return Scorer::Create(std::vector<std::string>(kRougeTypes.begin(), kRougeTypes.end()),
                          options.rouge);
  }
  for (size_t i = 0; i < pairs.ids.size(); ++i) {
    if (pairs.references[i].size() == 1) continue;
    return BadInput(Quoted(pairs.ids[i]), " has several references, which only ROUGE takes");
  }
  return Scorer::Create({&options.metric, 1});
}

std::vector<Score> ScoreAll(const Scorer& scorer, const TextPairs& pairs) {
  std::vector<Score> scores = scorer.EmptyScores(pairs.ids.size());
  for (size_t example = 0; example < pairs.ids.size(); ++example) {
    for (size_t i = 0; const Tally& tally :
                       scorer.Tallies(pairs.references[example], pairs.hypotheses[example])) {
      scores[i++].examples[example] = tally;
    }
  }
  return scores;
}

std::vector<AlignedPair> AlignWords(const TextPairs& pairs, size_t example) {
  return Align(Words(pairs.references[example][0]), Words(pairs.hypotheses[example]));
}

Json KindsOfErrors(const TextPairs& pairs, std::span<const Tally> errors) {
  std::vector<ScoredUtterance> wrong;
  for (size_t example = 0; example < errors.size(); ++example) {
    if (errors[example].sum == 0) continue;
    wrong.push_back(
        {.reference = pairs.references[example][0], .hypothesis = pairs.hypotheses[example]});
  }
  return DescribeWordErrors(wrong);
}

Json ToJson(ConfidenceInterval interval) { return Json::array({interval.low, interval.high}); }

Json Compare(std::span<const Score> scores, std::span<const Score> others,
             const ReportOptions& options) {
  Json differences;
  for (size_t i = 0; i < scores.size(); ++i) {
    Json& difference = differences[scores[i].metric.name];
    difference["value"] = scores[i].Total().Percent() - others[i].Total().Percent();
    if (options.resamples == 0) continue;
    const PairedTest test = PairedBootstrap(scores[i].examples, others[i].examples,
                                            options.resamples, RandomKey(options.seed));
    difference.update({{"interval", ToJson(test.interval)}, {"p_value", test.p_value}});
  }
  return differences;
}

std::string ComparisonAsText(const Json& baseline, const std::string& metric) {
  const Json& difference = baseline["differences"][metric];
  std::string text =
      absl::StrFormat("   baseline %6.2f  difference %+.2f", baseline["scores"].value(metric, 0.0),
                      difference.value("value", 0.0));
  if (difference.contains("interval")) {
    absl::StrAppendFormat(
        &text, "  [%+.2f, %+.2f]  p %.3g", difference["interval"][0].get<double>(),
        difference["interval"][1].get<double>(), difference.value("p_value", 0.0));
  }
  return absl::StrCat(text, "  ", Printable(baseline.value("file", "")));
}

}  // namespace

absl::StatusOr<Json> ScoreReport(const TextPairs& system, std::span<const TextPairs> baselines,
                                 const ReportOptions& options) {
  ASSIGN_OR_RETURN(const Scorer scorer, ScorerFor(system, options));
  scorer.WarnOfUnseenText(system.ids.size(),
                          [&](size_t i) { return std::span(system.references[i]); });
  const std::vector<Score> scores = ScoreAll(scorer, system);
  Json report = ScoresToJson(scores);
  if (options.metric == "wer") report.update(KindsOfErrors(system, scores[0].examples));
  if (!scorer.Settings().empty()) report["rouge_settings"] = scorer.Settings();
  report.update({{"examples", system.ids.size()}, {"read_as", system.read_as}});
  for (const Score& score : scores) {
    if (options.resamples == 0) break;
    report["intervals"][score.metric.name] =
        ToJson(Bootstrap(score.examples, options.resamples, RandomKey(options.seed)));
  }
  for (const TextPairs& baseline : baselines) {
    const std::vector<Score> others = ScoreAll(scorer, baseline);
    report["baseline"] = ScoresToJson(others);
    report["differences"] = Compare(scores, others, options);
    Json entry = {{"file", baseline.hypothesis_path},
                  {"scores", report["baseline"]},
                  {"differences", report["differences"]}};
    report["baselines"].push_back(std::move(entry));
  }
  if (options.resamples > 0)
    report["bootstrap"] = {{"resamples", options.resamples}, {"seed", options.seed}};
  return report;
}

std::string ReportAsText(const Json& report) {
  std::string text;
  const auto number = [](const Json& value) { return value.get<double>(); };
  for (const Metric& metric : RegisteredMetrics()) {
    const std::string& name = metric.name;
    if (!report.contains(name)) continue;
    absl::StrAppendFormat(&text, "%-9s %6.2f", metric.label, number(report[name]));
    if (report.contains("intervals")) {
      const Json& interval = report["intervals"][name];
      absl::StrAppendFormat(&text, "  [%.2f, %.2f]", number(interval[0]), number(interval[1]));
    }
    const size_t width = text.size() - (text.rfind('\n') + 1);
    for (std::string indent; const Json& baseline : report.value("baselines", Json::array())) {
      text += indent + ComparisonAsText(baseline, name);
      indent = '\n' + std::string(width, ' ');
    }
    text += '\n';
  }
  absl::StrAppend(&text, "examples ", report["examples"].dump());
  for (const char* count : {"words", "word_errors", "substitutions", "insertions", "deletions",
                            "characters", "character_errors"}) {
    if (report.contains(count)) absl::StrAppend(&text, ", ", count, " ", report[count].dump());
  }
  absl::StrAppend(&text, "\n", SettingsAsText(report));
  if (report.contains("bootstrap")) {
    absl::StrAppend(&text, "Intervals: 95%, from ", report["bootstrap"]["resamples"].dump(),
                    " bootstrap resamples with seed ", report["bootstrap"]["seed"].dump(), "\n");
  }
  return absl::StrCat(text, "Read ", Printable(report.value("read_as", "")), "\n");
}

absl::StatusOr<std::string> ExampleScores(const TextPairs& pairs, const ReportOptions& options) {
  ASSIGN_OR_RETURN(const Scorer scorer, ScorerFor(pairs, options));
  std::string lines;
  for (size_t example = 0; example < pairs.ids.size(); ++example) {
    Json record = {{"id", pairs.ids[example]}};
    const auto& references = pairs.references[example];
    if (options.metric == "rouge") {
      for (size_t type = 0;
           const Overlap& overlap : Rouge(references, pairs.hypotheses[example], options.rouge)) {
        const std::string name(kRougeTypes[type++]);
        record.update({{name, 100 * overlap.f1},
                       {name + "_precision", 100 * overlap.precision},
                       {name + "_recall", 100 * overlap.recall}});
      }
    } else {
      std::vector<Score> scores = scorer.EmptyScores(0);
      scores[0].examples = scorer.Tallies(references, pairs.hypotheses[example]);
      record.update(ScoresToJson(scores));
    }
    lines += JsonLine(record);
  }
  return lines;
}

std::string AlignedErrors(const TextPairs& pairs) {
  std::string text;
  for (size_t example = 0; example < pairs.ids.size(); ++example) {
    std::array<std::string, 3> rows = {"  ref: ", "  hyp: ", "       "};
    for (const AlignedPair& pair : AlignWords(pairs, example)) {
      std::array<std::string, 3> cells = {
          Printable(pair.reference), Printable(pair.hypothesis), {MarkOf(pair)}};
      const int64_t width = std::max({DisplayWidth(cells[0]), DisplayWidth(cells[1]), int64_t{1}});
      for (size_t row = 0; row < rows.size(); ++row) {
        if (cells[row].empty()) cells[row].assign(width, '*');
        rows[row] += cells[row] + std::string(width + 1 - DisplayWidth(cells[row]), ' ');
      }
    }
    if (IsBlank(rows[2])) continue;
    text += Printable(pairs.ids[example]) + "\n";
    for (const std::string& row : rows)
      absl::StrAppend(&text, absl::StripTrailingAsciiWhitespace(row), "\n");
  }
  return text;
}

}  // namespace lockstep
