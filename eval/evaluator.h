// Exact evaluation: fixed micro-batches dealt to the ranks, each example scored once, division
// last.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "comm/communicator.h"
#include "comm/teamwork.h"
#include "eval/losses.h"
#include "eval/metrics/metrics.h"
#include "models/nn/precision.h"
#include "models/task.h"

namespace lockstep {

struct Evaluation {
  Losses losses;
  std::vector<Score> scores;            // They are in the order of the scorer's metrics.
  std::vector<std::string> hypotheses;  // They are in corpus order.
  std::vector<Json> details;            // Each hypothesis has an object here.
  Json settings;                        // They say how the texts were made and scored.
  Json omissions;  // They are the dataset's, with the lost examples added as skipped records.
  std::set<int64_t> lost;              // These examples turned out to be unreadable.
  Json rewards = Json::object();       // They are the means of a run's reward and of its parts.
  Json reward_flags = Json::object();  // They say which reward that is.

  // Returns the examples that are not lost, in corpus order.
  std::vector<int64_t> Kept() const;

  // Returns a pair that sorts the best model first. It holds the score or reward named `by`,
  // negated if higher is better, and then the loss. If `by` is "loss", its first part is 0.
  std::pair<double, double> Standing(std::string_view by) const;
  Json ToJson() const;
  // Returns an object with "id", "text" and the details, and with "lost" for a lost example.
  Json Output(const Dataset& dataset, int64_t example) const;
  // Returns a line such as "loss 1.234  WER 5.67  CER 2.34".
  std::string Summary() const;
};

// Returns the scorer of the task's metrics. It warns of references that it cannot score.
absl::StatusOr<Scorer> MakeScorer(const Task& task, const Dataset& dataset,
                                  const RougeOptions& rouge);

struct EvaluationOptions {
  Precision precision = Precision::kFp32;
  int loader_threads = 0;  // Training uses as many.
  bool shows_progress = false;
  Teamwork* teamwork = nullptr;  // A sharded model needs it.

  SettingGroup Settings() {
    return {"Ranks",
            {{"loader_threads", InRange(loader_threads, 0, 256),
              "Threads of each rank that load batches. They change no bit. 0: the rank's spare "
              "cores, up to 8.",
              Setting::kFreeOnResume | Setting::kPerMachine},
             {"precision", OneOf(precision, EvaluationPrecisions()),
              "Of matrix products: fp32, tf32 (GPUs only), bf16, fp16 or int8 (CPUs only).",
              Setting::kEvaluate | Setting::kPredict},
             {"eval_precision", OneOf(precision, EvaluationPrecisions()),
              "Of matrix products in evaluation: fp32, tf32 (GPUs only), bf16, fp16 or int8 (CPUs "
              "only).",
              Setting::kTrain}}};
  }
};

// Decodes and scores the dataset. It is a collective, and every rank gets the same bits, however
// many there are.
absl::StatusOr<Evaluation> Evaluate(Task& task, const Dataset& dataset, const Scorer& scorer,
                                    Communicator& communicator,
                                    const EvaluationOptions& options = {});

}  // namespace lockstep
