#include "eval/metrics/metrics.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <cmath>
#include <iostream>

#include "base/status.h"
#include "base/text/text.h"
#include "eval/metrics/custom_metric.h"
#include "eval/metrics/edit_distance.h"

namespace lockstep {
namespace {

Tally EditErrors(Units reference, Units hypothesis) {
  return {static_cast<double>(EditDistance(reference, hypothesis)), std::ssize(reference)};
}

std::optional<size_t> RougeType(std::string_view name) {
  const auto* type = std::ranges::find(kRougeTypes, name);
  return type == kRougeTypes.end() ? std::nullopt
                                   : std::optional<size_t>(type - kRougeTypes.begin());
}

size_t TokenBytes(std::string_view text, RougeTokenizer tokenizer) {
  size_t bytes = 0;
  ForEachRougeToken(text, tokenizer, false,
                    [&](const std::string& token) { bytes += token.size(); });
  return bytes;
}

}  // namespace

Tally WordErrors(std::string_view reference, std::string_view hypothesis) {
  const auto [said, heard] = WithoutCommonWords(reference, hypothesis);
  return {EditErrors(Words(said), Words(heard)).sum, CountWords(reference)};
}

Tally CharacterErrors(std::string_view reference, std::string_view hypothesis) {
  return EditErrors(Characters(SingleSpaced(reference)), Characters(SingleSpaced(hypothesis)));
}

std::string Metric::Label() const {
  return name == "wer" || name == "cer" ? absl::AsciiStrToUpper(name) : name;
}

Tally Score::Total() const {
  Tally total;
  for (const Tally& example : examples) total += example;
  return total;
}

Json ScoresToJson(std::span<const Score> scores) {
  Json json = Json::object();
  for (const Score& score : scores) {
    const Tally total = score.Total();
    json[score.metric.name] = total.Percent();
    if (score.metric.sum_name.empty()) continue;
    json[score.metric.sum_name] = std::llround(total.sum);
    json[score.metric.count_name] = total.count;
  }
  return json;
}

std::string SettingsAsText(const Json& scores) {
  std::string text;
  for (const auto& [key, label] :
       {std::pair{"rouge_settings", "ROUGE"}, {"normalize_text", "Text normalization"}}) {
    if (scores.contains(key)) absl::StrAppend(&text, label, ": ", scores.value(key, ""), "\n");
  }
  if (!scores.contains("decoding")) return text;
  text += "Decoding:";
  for (const auto& [name, value] : scores["decoding"].items())
    absl::StrAppend(&text, " ", name, "=",
                    value.is_string() ? value.get<std::string>() : value.dump());
  return text + "\n";
}

absl::StatusOr<Scorer> Scorer::Create(std::span<const std::string> names, const RougeOptions& rouge,
                                      const TextRules& rules) {
  Scorer scorer;
  scorer.rules_ = rules;
  for (const std::string& name : names) {
    // So that a name which a later release takes keeps its meaning.
    if (const CustomMetric* custom = FindCustomMetric(name)) {
      scorer.metrics_.push_back({.name = name, .lower_is_better = custom->lower_is_better});
    } else if (name == "wer") {
      scorer.metrics_.push_back({name, "word_errors", "words", /*lower_is_better=*/true});
    } else if (name == "cer") {
      scorer.metrics_.push_back({name, "character_errors", "characters", /*lower_is_better=*/true});
    } else if (RougeType(name)) {
      scorer.metrics_.push_back({.name = name});
      scorer.rouge_ = rouge;
    } else {
      return BadInput("the metric ", Quoted(name), " is not registered, nor among wer, cer, ",
                      absl::StrJoin(kRougeTypes, ", "));
    }
  }
  return scorer;
}

std::vector<Score> Scorer::EmptyScores(size_t examples) const {
  std::vector<Score> scores;
  scores.reserve(metrics_.size());
  for (const Metric& metric : metrics_) scores.push_back({metric, std::vector<Tally>(examples)});
  return scores;
}

std::vector<Tally> Scorer::Tallies(std::span<const std::string> references,
                                   std::string_view hypothesis) const {
  const RougeScores rouge = rouge_ ? Rouge(references, hypothesis, *rouge_) : RougeScores();
  std::vector<Tally> tallies;
  for (const Metric& metric : metrics_) {
    if (const CustomMetric* custom = FindCustomMetric(metric.name)) {
      tallies.push_back(custom->tally(references, hypothesis));
    } else if (const std::optional<size_t> type = RougeType(metric.name)) {
      tallies.push_back({rouge[*type].f1, 1});
    } else if (metric.name == "wer") {
      tallies.push_back(rules_.cjk
                            ? WordErrors(rules_.Spaced(references[0]), rules_.Spaced(hypothesis))
                            : WordErrors(references[0], hypothesis));
    } else {
      tallies.push_back(CharacterErrors(references[0], hypothesis));
    }
  }
  return tallies;
}

std::string Scorer::Settings() const { return rouge_ ? rouge_->Describe() : ""; }

void Scorer::WarnOfUnseenText(
    size_t examples, absl::FunctionRef<std::span<const std::string>(size_t)> references) const {
  if (!rouge_ || rouge_->tokenizer != RougeTokenizer::kAscii) return;
  const auto is_unseen = [](const std::string& text) {
    return !std::ranges::all_of(text, absl::ascii_isascii) &&
           2 * TokenBytes(text, RougeTokenizer::kAscii) <
               TokenBytes(text, RougeTokenizer::kUnicode);
  };
  size_t unseen = 0;
  for (size_t example = 0; example < examples; ++example) {
    unseen += std::ranges::all_of(references(example), is_unseen) ? 1 : 0;
  }
  if (unseen == 0) return;
  std::cerr << absl::StrCat(
      "warning: ROUGE's ascii tokenizer sees no tokens in most of the "
      "reference of ",
      unseen, " of the ", examples, " examples; pass --rouge_tokenizer=unicode\n");
}

absl::StatusOr<std::function<double(std::span<const std::string>, std::string_view)>> RougeReward(
    std::string_view mix, const RougeOptions& options) {
  std::array<double, kRougeTypes.size()> weights{};
  double total = 0;
  for (const std::string_view part : absl::StrSplit(mix, ',')) {
    const std::vector<std::string_view> pieces = absl::StrSplit(part, absl::MaxSplits(':', 1));
    const std::optional<size_t> type = RougeType(pieces[0]);
    double weight = 1;
    if (!type || (pieces.size() == 2 && !absl::SimpleAtod(pieces[1], &weight)) ||
        !(weight > 0 && weight <= 1e6)) {
      return BadInput("expected one of ", absl::StrJoin(kRougeTypes, ", "),
                      ", or several with positive weights, as in rouge1:1,rougeL:2; found ",
                      Quoted(part));
    }
    weights[*type] += weight;
    total += weight;
  }
  return [=](std::span<const std::string> references, std::string_view text) {
    const RougeScores scores = Rouge(references, text, options);
    double sum = 0;
    for (size_t type = 0; type < scores.size(); ++type) sum += weights[type] * scores[type].f1;
    return sum / total;
  };
}

}  // namespace lockstep
