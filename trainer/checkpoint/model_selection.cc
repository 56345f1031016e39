#include "trainer/checkpoint/model_selection.h"

#include <ranges>

#include "base/status.h"
#include "base/text/text.h"
#include "eval/mean_reward.h"

namespace lockstep {
namespace {

// Returns as much of a document as a report shows.
std::string Opening(std::string_view text) {
  const std::string shown = SingleSpaced(TakePiece(text, 4000));
  return text.empty() ? shown : shown + " […]";
}

DevSummary Summarize(const Evaluation& evaluation, const Dataset& dev, const Scorer& scorer,
                     std::string_view by, int64_t step) {
  constexpr int64_t kSamples = 3;
  constexpr int64_t kWorst = 20;
  const auto named = std::ranges::find(evaluation.scores, by,
                                       [](const Score& score) { return score.metric.name; });
  const Score& score = named != evaluation.scores.end() ? *named : evaluation.scores.at(0);
  const auto output = [&](int64_t example) {
    return DevOutput{dev.id(example), SingleSpaced(dev.references(example)[0]),
                     evaluation.hypotheses[example], score.examples[example].Percent(),
                     Opening(dev.source(example))};
  };
  DevSummary summary{.step = step,
                     .text = evaluation.Summary(),
                     .scores = evaluation.ToJson(),
                     .metric = score.metric.label};
  const int64_t examples = std::ssize(evaluation.hypotheses);
  for (int64_t i = 0, shown = std::min(examples, kSamples); i < shown; ++i)
    summary.samples.push_back(output(i * examples / shown));
  std::vector<int64_t> order = evaluation.Kept();
  std::erase_if(order, [&](int64_t example) {
    return score.examples[example].Percent() == (score.metric.lower_is_better ? 0 : 100);
  });
  std::ranges::stable_sort(order, {}, [&](int64_t example) {
    return score.examples[example].Percent() * (score.metric.lower_is_better ? -1 : 1);
  });
  for (const int64_t example : std::views::take(order, kWorst)) {
    DevOutput& worst = summary.worst.emplace_back(output(example));
    if (score.metric.count_name.empty()) continue;
    // An error rate's errors show only in the texts that it has compared.
    for (std::string* text : {&worst.reference, &worst.text}) *text = scorer.AsWords(*text);
  }
  return summary;
}

}  // namespace

absl::StatusOr<DevResult> ModelSelection::Judge(const Position& position,
                                                Communicator& communicator,
                                                const EvaluationOptions& how) {
  DevResult result{.position = position};
  ASSIGN_OR_RETURN(result.evaluation, Evaluate(task_, *dev_, scorer_, communicator, how));
  if (const Reward* reward = task_.reward()) {
    ASSIGN_OR_RETURN(result.failure, AddRewards(*reward, *dev_, communicator, result.evaluation));
  }
  owes_evaluation_ = result.failure.has_value();
  if (result.failure) return result;
  Take(result);
  result.so_far = Scores();
  return result;
}

void ModelSelection::Take(DevResult& result) {
  const Position& position = result.position;
  const Evaluation& evaluation = result.evaluation;
  const std::string by = options_.best_by.empty() ? task_.metrics().at(0) : options_.best_by;
  result.summary = Summarize(evaluation, *dev_, scorer_, by, position.step);
  const Standing standing = evaluation.Standing(by);
  const bool is_finite = std::isfinite(standing.second);
  if (position.step == 0) {
    if (is_finite) start_ = {standing, result.summary.text, SharesOfWords(evaluation.hypotheses)};
    return;
  }
  if (start_) {
    std::vector<std::string> references(evaluation.hypotheses.size());
    for (size_t i = 0; i < references.size(); ++i) references[i] = dev_->references(i)[0];
    result.drift = FindDrift(start_->words, evaluation.hypotheses, references);
  }
  if (is_finite) Rank(standing, result);
  if (!IsScheduled(position)) return;
  ++stale_evaluations_;
  if (is_finite && (!best_scheduled_ || standing < *best_scheduled_)) {
    best_scheduled_ = standing;
    stale_evaluations_ = 0;
  }
}

void ModelSelection::Rank(const Standing& standing, DevResult& result) {
  // A resume may evaluate a run's last step again.
  std::erase_if(ranking_, [&](const Ranked& each) { return each.step == result.position.step; });
  const auto place = std::ranges::upper_bound(ranking_, standing, {}, &Ranked::standing);
  result.is_best = place == ranking_.begin();
  result.is_ranked = place - ranking_.begin() < options_.keep_best;
  ranking_.insert(place, {result.position.step, standing});
  if (std::ssize(ranking_) > options_.keep_best) ranking_.pop_back();
  if (result.is_best) best_ = result.summary;
}

RunScores ModelSelection::Scores() const {
  if (!start_) return {.best = best_};
  // A lower loss only breaks ties between steps, and does not count as beating the start.
  const auto score = [&](const Standing& each) {
    return options_.best_by == "loss" ? each.second : each.first;
  };
  return {.start = start_->text,
          .best = best_,
          .is_start_unbeaten =
              ranking_.empty() || score(ranking_[0].standing) >= score(start_->standing)};
}

std::vector<int64_t> ModelSelection::Ranking() const {
  std::vector<int64_t> steps(ranking_.size());
  std::ranges::transform(ranking_, steps.begin(), &Ranked::step);
  return steps;
}

Json ModelSelection::State() const {
  Json state = {{"ranking", ranking_}, {"stale_evaluations", stale_evaluations_}};
  if (best_scheduled_) state["best_scheduled"] = *best_scheduled_;
  if (best_) state["best"] = *best_;
  if (start_) state["start"] = *start_;
  if (owes_evaluation_) state["owes_evaluation"] = true;
  return state;
}

void ModelSelection::Restore(const Json& state) {
  state.at("ranking").get_to(ranking_);
  stale_evaluations_ = state.at("stale_evaluations");
  owes_evaluation_ = state.value("owes_evaluation", false);
  if (state.contains("best_scheduled")) best_scheduled_ = state["best_scheduled"].get<Standing>();
  if (state.contains("start")) start_ = state["start"].get<Start>();
  if (state.contains("best")) best_ = state["best"].get<DevSummary>();
}

}  // namespace lockstep
