// Evaluates on the dev set during training, and ranks the steps by it.
#pragma once

#include <absl/status/statusor.h>

#include <optional>

#include "eval/evaluator.h"
#include "trainer/reporters/reporter.h"
#include "trainer/step/interval.h"

namespace lockstep {

struct SelectionOptions {
  Interval interval{.epochs = 1};  // It has no seconds, since a clock must not choose a model.
  std::string best_by;
  int64_t keep_best = 3;
  int64_t patience = 0;

  SettingGroup Settings() {
    return {"Model selection",
            {{"eval_every", ParsedBy(interval, "1epoch", Interval::Parse),
              "Steps (500) or epochs (1epoch) between evaluations, or both: 500,1epoch. The last "
              "step is always evaluated."},
             {"best_by", best_by,
              "The dev score that ranks the models, or loss, or reward. Without it, reward if "
              "there is an --rl_reward_command, and else the model's first score, such as wer or "
              "rouge1."},
             {"keep_best", InRange(keep_best, 1, 1000),
              "The best checkpoints that are kept. average/ is their mean."},
             {"patience", InRange(patience, 0, 1e12),
              "End the run after so many evaluations in a row without a new best. 0: never.",
              Setting::kFreeOnResume}}};
  }
};

// Every rank holds one, and all have the same state.
class ModelSelection {
 public:
  // The task, the dev set and the scorer must outlive it. Without a dev set it is never due.
  // With `scores_start`, it is also due before the first step. That score is only for comparison.
  ModelSelection(Task& task, const Dataset* dev, const Scorer& scorer, SelectionOptions options,
                 bool scores_start)
      : task_(task),
        dev_(dev),
        scorer_(scorer),
        options_(std::move(options)),
        scores_start_(scores_start) {}

  // The end of a run is evaluated too, but that evaluation does not count as scheduled. It changes
  // neither the rate nor the patience, so that the run can be extended.
  bool IsScheduled(const Position& position) const {
    return position.step > 0 && options_.interval.IsDue(position);
  }
  bool IsDue(const Position& position) const {
    return dev_ != nullptr && (IsScheduled(position) || owes_evaluation_ || position.ends_run ||
                               (position.step == 0 && scores_start_));
  }

  // Evaluates the weights that the task holds. It is a collective.
  absl::StatusOr<DevResult> Judge(const Position& position, Communicator& communicator,
                                  const EvaluationOptions& how);

  // Says whether the reward failed in the last evaluation, which a resume must then repeat.
  bool owes_evaluation() const { return owes_evaluation_; }

  // Returns the best steps so far, the best first.
  std::vector<int64_t> Ranking() const;
  // Returns the number of scheduled evaluations since the best scheduled one.
  int64_t stale_evaluations() const { return stale_evaluations_; }
  bool StopsEarly() const {
    return options_.patience > 0 && stale_evaluations_ >= options_.patience;
  }
  const std::optional<DevSummary>& best() const { return best_; }
  RunScores Scores() const;

  Json State() const;
  void Restore(const Json& state);

 private:
  using Standing = std::pair<double, double>;
  struct Ranked {
    int64_t step;
    Standing standing;

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Ranked, step, standing)
  };
  struct Start {
    Standing standing;
    std::string text;
    WordShares words;

    NLOHMANN_DEFINE_TYPE_INTRUSIVE(Start, standing, text, words)
  };

  // Fills in the result from its position and its evaluation, and takes it into the ranking.
  void Take(DevResult& result);
  void Rank(const Standing& standing, DevResult& result);

  Task& task_;
  const Dataset* dev_;
  const Scorer& scorer_;
  SelectionOptions options_;
  bool scores_start_;
  std::optional<Start> start_;
  std::vector<Ranked> ranking_;
  std::optional<Standing> best_scheduled_;
  int64_t stale_evaluations_ = 0;
  bool owes_evaluation_ = false;
  std::optional<DevSummary> best_;
};

}  // namespace lockstep
