#include "tools/comparison/comparison.h"

#include <absl/strings/str_format.h>

#include <set>

#include "base/status.h"
#include "base/text/text.h"
#include "eval/scoring/bootstrap.h"
#include "eval/scoring/score_report.h"

namespace lockstep {
namespace {

using Evaluations = std::vector<const EvaluationFolder*>;

Json Field(const Json& object, const std::string& key) {
  return object.is_object() ? object.value(key, Json()) : Json();
}

std::string Number(const Json& value, bool with_sign = false) {
  if (!value.is_number()) return "";
  return with_sign ? absl::StrFormat("%+.2f", value.get<double>())
                   : absl::StrFormat("%.2f", value.get<double>());
}

std::string Interval(const Json& ends, bool with_sign = false) {
  if (!ends.is_array() || ends.size() != 2) return "";
  return absl::StrCat(Number(ends[0], with_sign), " to ", Number(ends[1], with_sign));
}

// Returns the metrics that have a score, in the order of the scores.
std::vector<Metric> MetricsIn(const Json& scores) {
  const std::vector<Metric> known = RegisteredMetrics();
  std::vector<Metric> found;
  for (const auto& entry : scores.items()) {
    const auto metric = std::ranges::find(known, entry.key(), &Metric::name);
    if (metric != known.end()) found.push_back(*metric);
  }
  return found;
}

ComparisonTable Progress(std::span<const RunRecords> runs) {
  ComparisonTable table{"Runs", {{"Run", "Steps", "Minutes", "Best step", "Its dev scores"}}};
  for (const RunRecords& run : runs) {
    if (run.last.is_null()) continue;
    std::string scores;
    for (const Metric& metric : MetricsIn(run.best)) {
      absl::StrAppend(&scores, metric.label, " ", Number(run.best[metric.name]), "  ");
    }
    if (const Json reward = Field(run.best, kRewardKey); reward.is_number())
      absl::StrAppendFormat(&scores, "reward %.3f", reward.get<double>());
    const double seconds = NumberField(Field(run.last, "timings"), "seconds", 0, 1e12).value_or(0);
    table.rows.push_back({run.name, run.last["step"].dump() + (run.is_finished ? "" : " so far"),
                          absl::StrFormat("%.1f", seconds / 60),
                          run.best.is_null() ? "" : run.best["step"].dump(), scores});
  }
  return table;
}

ComparisonTable DifferingFlags(std::span<const RunRecords> runs) {
  ComparisonTable table{"Flags that differ", {{"Flag"}}};
  // A run of an earlier release has no line for a later flag.
  std::map<std::string, std::set<std::string>> values;
  for (const RunRecords& run : runs) {
    if (!run.flags.empty()) table.rows[0].push_back(run.name);
    for (const auto& [name, value] : run.flags) values[name].insert(value);
  }
  for (const auto& [name, distinct] : values) {
    if (distinct.size() == 1 || name == "out") continue;
    if (distinct.contains("auto"))
      table.remark =
          "With auto, a run takes the value that its model's folder stores, or else the default.";
    std::vector<std::string>& row = table.rows.emplace_back(1, "--" + name);
    for (const RunRecords& run : runs) {
      if (!run.flags.empty()) row.push_back(run.flags.contains(name) ? run.flags.at(name) : "");
    }
  }
  return table;
}

// Returns each metric's difference from the baseline, as ScoreReport gives it.
absl::StatusOr<Json> PairedTests(const EvaluationFolder& system, const EvaluationFolder& baseline) {
  const Json flags = Field(system.scores, kScoreFlagsKey);
  if (!flags.is_object()) return Json();
  const std::string path = system.path / "scores.json";
  ReportOptions options;
  TextRules rules;
  RETURN_IF_ERROR(At(path, SetFromKeys(options.rouge.Settings().settings, flags)));
  RETURN_IF_ERROR(At(path, SetFromKeys({{"metric", options.metric},
                                        {"normalize_text", ParsedBy(rules, "", TextRules::Parse)}},
                                       flags)));
  const std::string references = system.path / "hypotheses.jsonl";
  Json differences = Json::object();
  for (const std::string& metric : options.metric == "wer" ? std::vector<std::string>{"wer", "cer"}
                                                           : std::vector{options.metric}) {
    options.metric = metric;
    PairOptions reading;
    reading.ReadFor(metric, rules);
    ASSIGN_OR_RETURN(const TextPairs ours, ReadTextPairs(references, references, reading));
    ASSIGN_OR_RETURN(const TextPairs theirs,
                     ReadTextPairs(references, baseline.path / "hypotheses.jsonl", reading));
    ASSIGN_OR_RETURN(const Json report, ScoreReport(ours, {&theirs, 1}, options));
    differences.update(report["differences"]);
  }
  return differences;
}

absl::StatusOr<ComparisonTable> Scores(const Evaluations& all) {
  const Json& first = all[0]->scores;
  ComparisonTable table{absl::StrCat("Scores on ", StringField(first, "data").value_or("a corpus"),
                                     " (", Field(first, "examples").dump(), " examples)"),
                        {{"Metric", "Outputs", "Score", "95% interval"}}};
  std::vector<Json> tests(all.size());
  for (size_t i = 1; i < all.size(); ++i) {
    ASSIGN_OR_RETURN(tests[i], PairedTests(*all[i], *all[0]));
  }
  if (!tests.back().is_null()) {
    table.rows[0].insert(table.rows[0].end(), {"Difference", "95% interval", "p"});
    table.remark =
        absl::StrCat("Each difference is from ", all[0]->path.string(),
                     ", by a paired bootstrap. If its interval holds 0, it may be chance.");
  }
  for (const Metric& metric : MetricsIn(first)) {
    for (size_t i = 0; i < all.size(); ++i) {
      const Json& scores = all[i]->scores;
      std::vector<std::string>& row = table.rows.emplace_back();
      row = {i == 0 ? metric.label : "", all[i]->path, Number(Field(scores, metric.name)),
             Interval(Field(Field(scores, "intervals"), metric.name))};
      const Json test = Field(tests[i], metric.name);
      if (test.is_null()) continue;
      row.insert(row.end(), {Number(test["value"], true), Interval(test["interval"], true),
                             absl::StrFormat("%.3g", test["p_value"].get<double>())});
    }
  }
  return table;
}

// Returns a table for each reward by which some of the outputs were judged.
std::vector<ComparisonTable> Rewards(const Evaluations& all) {
  std::map<std::string, Evaluations> by_reward;
  for (const EvaluationFolder* each : all) {
    if (each->rewards.empty()) continue;
    const std::string command = StringField(each->scores, "rl_reward_command").value_or("");
    by_reward[absl::StrCat("--rl_reward=", ShellWord(AsText(each->scores["rl_reward"])),
                           command.empty() ? "" : " --rl_reward_command=" + ShellWord(command))]
        .push_back(each);
  }
  std::vector<ComparisonTable> tables;
  for (const auto& [flags, judged] : by_reward) {
    ComparisonTable& table = tables.emplace_back();
    table = {"The reward of those outputs, by " + flags,
             {{"Outputs", "Reward", "95% interval", "Difference", "95% interval", "p"}}};
    if (judged.size() < all.size())
      table.remark = "To judge the other models too, evaluate them with these flags.";
    for (const EvaluationFolder* each : judged) {
      const auto mean = [](const EvaluationFolder* folder) {
        return Score{{}, folder->rewards}.Total().Percent();
      };
      const auto [low, high] = Bootstrap(each->rewards, kDefaultResamples, RandomKey(0));
      std::vector<std::string>& row = table.rows.emplace_back();
      row = {each->path, absl::StrFormat("%.3f", mean(each)),
             absl::StrFormat("%.3f to %.3f", low, high)};
      if (each == judged[0]) continue;
      const auto [interval, p_value] =
          PairedBootstrap(each->rewards, judged[0]->rewards, kDefaultResamples, RandomKey(0));
      row.insert(row.end(), {absl::StrFormat("%+.3f", mean(each) - mean(judged[0])),
                             absl::StrFormat("%+.3f to %+.3f", interval.low, interval.high),
                             absl::StrFormat("%.3g", p_value)});
    }
  }
  return tables;
}

// Scores can be compared only if they are of the same examples, and were computed alike.
std::vector<Evaluations> ByCorpus(std::span<const RunRecords> runs) {
  std::vector<Evaluations> groups;
  for (const RunRecords& run : runs) {
    for (const EvaluationFolder& each : run.evaluations) {
      const auto group = std::ranges::find_if(groups, [&](const Evaluations& others) {
        return others[0]->examples == each.examples &&
               Field(others[0]->scores, kScoreFlagsKey) == Field(each.scores, kScoreFlagsKey);
      });
      (group == groups.end() ? groups.emplace_back() : *group).push_back(&each);
    }
  }
  return groups;
}

std::string Charts(std::span<const RunRecords> runs) {
  std::vector<std::string> names;
  std::vector<std::string> order;
  std::map<std::string, std::vector<const Curve*>> curves;
  for (const RunRecords& run : runs) {
    if (run.curves.empty()) continue;
    names.push_back(run.name);
    for (const Curve& curve : run.curves) {
      if (!curves.contains(curve.name())) order.push_back(curve.name());
      curves[curve.name()].resize(runs.size());
      curves[curve.name()][names.size() - 1] = &curve;
    }
  }
  if (names.empty()) return "";
  std::string html = "<h2>Curves</h2>\n" + ChartKey(names) + "<div class=\"tiles\">\n";
  for (const std::string& name : order) html += Chart(curves[name]);
  return html + "</div>\n";
}

}  // namespace

absl::StatusOr<std::vector<ComparisonTable>> Compare(std::span<const RunRecords> runs) {
  std::vector<ComparisonTable> tables = {Progress(runs), DifferingFlags(runs)};
  std::erase_if(tables, [](const ComparisonTable& table) { return table.rows.size() == 1; });
  const std::vector<Evaluations> groups = ByCorpus(runs);
  std::map<std::string, std::string> examples_by_title;
  for (const Evaluations& group : groups) {
    ASSIGN_OR_RETURN(ComparisonTable table, Scores(group));
    const auto [first, is_new] = examples_by_title.emplace(table.title, group[0]->examples);
    if (!is_new) {
      table.title += first->second == group[0]->examples
                         ? ", with another normalization or other ROUGE flags"
                         : ", with other ids or references";
    }
    tables.push_back(std::move(table));
    std::ranges::move(Rewards(group), std::back_inserter(tables));
  }
  return tables;
}

std::string ComparisonAsText(std::span<const ComparisonTable> tables) {
  std::string text;
  for (const auto& [title, rows, remark] : tables) {
    absl::StrAppend(&text, Printable(title), "\n", TableAsText(rows),
                    remark.empty() ? "" : "  " + Printable(remark) + "\n", "\n");
  }
  return text;
}

std::string ComparisonAsPage(std::span<const ComparisonTable> tables,
                             std::span<const RunRecords> runs) {
  std::string html;
  for (const auto& [title, rows, remark] : tables) {
    absl::StrAppend(&html, "<h2>", Escaped(title), "</h2>\n", TableAsHtml(rows),
                    remark.empty() ? "" : "<p>" + Escaped(remark) + "\n");
  }
  return Page(kComparisonTitle, html + Charts(runs));
}

}  // namespace lockstep
