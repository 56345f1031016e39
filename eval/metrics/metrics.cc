#include "eval/metrics/metrics.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <glog/logging.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <map>
#include <ranges>

#include "base/status.h"
#include "base/text/text.h"
#include "eval/metrics/custom_metric.h"
#include "eval/metrics/edit_distance.h"

namespace lockstep {

struct RegisteredMetric {
  Metric metric;
  // It gets what a CustomMetric does, the text rules, and the scores that all ROUGE types share.
  std::function<Tally(std::span<const std::string>, std::string_view, const TextRules&,
                      const RougeScores&)>
      tally;
  bool needs_rouge = false;
};

namespace {

std::map<std::string, RegisteredMetric>& Registry() {
  static absl::NoDestructor<std::map<std::string, RegisteredMetric>> metrics;
  return *metrics;
}

bool Register(RegisteredMetric entry) {
  const std::string name = entry.metric.name;
  for (const char* key :
       {"step", "epoch", "split", "loss", "examples", "best", "timings", "intervals", "decoding",
        "normalize_text", "score_normalization", "rouge_settings"})
    CHECK(name != key) << name << " is a key of Lockstep's own";
  CHECK(Registry().emplace(name, std::move(entry)).second) << name << " is registered twice";
  return true;
}

const bool has_ours = [] {
  const auto wer = [](auto references, auto text, auto& rules, auto&) {
    return rules.cjk ? WordErrors(rules.Spaced(references[0]), rules.Spaced(text))
                     : WordErrors(references[0], text);
  };
  const auto cer = [](auto references, auto text, auto&...) {
    return CharacterErrors(references[0], text);
  };
  for (size_t type = 0; type < kRougeTypes.size(); ++type) {
    const auto f1 = [type](auto, auto, auto&, auto& rouge) { return Tally{rouge[type].f1, 1}; };
    Register({{std::string(kRougeTypes[type])}, f1, /*needs_rouge=*/true});
  }
  return Register({{"wer", "WER", /*lower_is_better=*/true, "word_errors", "words"}, wer}) &&
         Register(
             {{"cer", "CER", /*lower_is_better=*/true, "character_errors", "characters"}, cer});
}();

Tally EditErrors(Units reference, Units hypothesis) {
  return {static_cast<double>(EditDistance(reference, hypothesis)), std::ssize(reference)};
}

size_t TokenBytes(std::string_view text, RougeTokenizer tokenizer) {
  size_t bytes = 0;
  ForEachRougeToken(text, tokenizer, false,
                    [&](const std::string& token) { bytes += token.size(); });
  return bytes;
}

bool IsMostlyNotAscii(const std::string& text) {
  return !std::ranges::all_of(text, absl::ascii_isascii) &&
         2 * TokenBytes(text, RougeTokenizer::kAscii) < TokenBytes(text, RougeTokenizer::kUnicode);
}

bool HasParentheses(const std::string& text) {
  return text.find(')', text.find('(')) != std::string::npos;
}

}  // namespace

Tally WordErrors(std::string_view reference, std::string_view hypothesis) {
  const auto [said, heard] = WithoutCommonWords(reference, hypothesis);
  return {EditErrors(Words(said), Words(heard)).sum, CountWords(reference)};
}

Tally CharacterErrors(std::string_view reference, std::string_view hypothesis) {
  return EditErrors(Characters(SingleSpaced(reference)), Characters(SingleSpaced(hypothesis)));
}

bool RegisterMetric(CustomMetric metric) {
  CHECK(metric.tally) << metric.name << " has no tally";
  return Register({{.name = std::move(metric.name), .lower_is_better = metric.lower_is_better},
                   [tally = std::move(metric.tally)](auto references, auto text, auto&...) {
                     return tally(references, text);
                   }});
}

std::vector<Metric> RegisteredMetrics() {
  std::vector<Metric> metrics;
  for (const auto& [name, entry] : Registry()) metrics.push_back(entry.metric);
  return metrics;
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
       {std::pair{"rouge_settings", "ROUGE"},
        {"normalize_text", "Text normalization"},
        {"score_normalization", "Further normalization for the scores"}}) {
    if (scores.contains(key)) absl::StrAppend(&text, label, ": ", scores.value(key, ""), "\n");
  }
  if (!scores.contains("decoding")) return text;
  text += "Decoding:";
  for (const auto& [name, value] : scores["decoding"].items())
    absl::StrAppend(&text, " ", name, "=", AsText(value));
  return text + "\n";
}

absl::StatusOr<Scorer> Scorer::Create(std::span<const std::string> names, const RougeOptions& rouge,
                                      const TextRules& rules, const TextRules& score_rules) {
  Scorer scorer;
  scorer.rules_ = rules;
  scorer.rules_.cjk = rules.cjk || score_rules.cjk;
  if (!score_rules.empty()) scorer.score_rules_ = score_rules;
  for (const std::string& name : names) {
    if (!Registry().contains(name))
      return BadInput("the metric ", Quoted(name), " is not registered, nor among ",
                      absl::StrJoin(std::views::keys(Registry()), ", "));
    if (scorer.metrics_.emplace_back(&Registry().at(name))->needs_rouge) scorer.rouge_ = rouge;
  }
  return scorer;
}

std::vector<Score> Scorer::EmptyScores(size_t examples) const {
  std::vector<Score> scores;
  scores.reserve(metrics_.size());
  for (const RegisteredMetric* entry : metrics_)
    scores.push_back({entry->metric, std::vector<Tally>(examples)});
  return scores;
}

std::vector<Tally> Scorer::Tallies(std::span<const std::string> references,
                                   std::string_view hypothesis) const {
  std::vector<std::string> normalized;
  if (score_rules_) {
    for (const std::string& reference : references)
      normalized.push_back(score_rules_->Apply(reference));
    hypothesis = normalized.emplace_back(score_rules_->Apply(hypothesis));
    references = std::span(normalized).first(references.size());
  }
  const RougeScores rouge = rouge_ ? Rouge(references, hypothesis, *rouge_) : RougeScores();
  std::vector<Tally> tallies;
  tallies.reserve(metrics_.size());
  for (const RegisteredMetric* entry : metrics_)
    tallies.push_back(entry->tally(references, hypothesis, rules_, rouge));
  return tallies;
}

std::string Scorer::AsWords(std::string_view text) const {
  return rules_.Spaced(score_rules_ ? score_rules_->Apply(text) : text);
}

std::string Scorer::Settings() const { return rouge_ ? rouge_->Describe() : ""; }

Json Scorer::ScoreFlags() const {
  if (rouge_) {
    Json flags = {{"metric", "rouge"}};
    flags.update(ValuesOf(RougeOptions(*rouge_).Settings().settings));
    return flags;
  }
  const std::vector<Score> scores = EmptyScores(0);
  if (std::ranges::none_of(scores, [](const Score& each) { return each.metric.name == "wer"; }))
    return Json::object();
  // The texts have been through `rules_`, of which only what counts as a word still matters.
  TextRules rules = score_rules_.value_or(TextRules());
  rules.cjk = rules.cjk || rules_.cjk;
  return {{"metric", "wer"}, {"normalize_text", rules.Names()}};
}

void Scorer::WarnOfUnseenText(
    size_t examples, absl::FunctionRef<std::span<const std::string>(size_t)> references) const {
  const auto count = [&](absl::FunctionRef<bool(const std::string&)> is_unseen) {
    size_t unseen = 0;
    for (size_t example = 0; example < examples; ++example)
      unseen += std::ranges::all_of(references(example), is_unseen) ? 1 : 0;
    return unseen;
  };
  const bool takes_ascii = rouge_ && rouge_->tokenizer == RougeTokenizer::kAscii;
  if (const size_t unseen = takes_ascii ? count(IsMostlyNotAscii) : 0; unseen > 0) {
    std::cerr << absl::StrCat(
        "warning: ROUGE's ascii tokenizer sees no tokens in most of the reference of ", unseen,
        " of the ", examples, " examples; pass --rouge_tokenizer=unicode\n");
  }
  const bool drops_asides =
      score_rules_ && (score_rules_->whisper_basic || score_rules_->whisper_english);
  if (const size_t unseen = drops_asides ? count(HasParentheses) : 0; unseen > 0) {
    std::cerr << absl::StrCat(
        "warning: Whisper's normalization removes the words in parentheses from ", unseen,
        " of the ", examples,
        " references. If they are spoken, the WER is too high; "
        "--score_normalization=lower,no_punctuation keeps them\n");
  }
}

}  // namespace lockstep
