// Exact evaluation: fixed micro-batches dealt to the ranks, each example scored once, division
// last.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "comm/communicator.h"
#include "eval/losses.h"
#include "eval/metrics/metrics.h"
#include "models/nn/precision.h"
#include "models/task.h"

namespace lockstep {

struct Evaluation {
  Losses losses;
  std::vector<Score> scores;            // In the order of the scorer's metrics.
  std::vector<std::string> hypotheses;  // In corpus order.
  std::vector<Json> details;            // Likewise: an object for each.
  Json settings;                        // How the texts were made and scored.
  Json omissions;                       // The dataset's, with the lost examples as skipped records.
  std::set<int64_t> lost;               // Examples that turned out to be unreadable.

  // The other examples, in corpus order.
  std::vector<int64_t> Kept() const;

  // Less is better: the score of that name, negated if need be, and then the loss. With "loss" the
  // first is 0.
  std::pair<double, double> Standing(std::string_view by) const;
  Json ToJson() const;
  // With "id", "text" and the details, and "lost" if it is.
  Json Output(const Dataset& dataset, int64_t example) const;
  // "loss 1.234  WER 5.67  CER 2.34"
  std::string Summary() const;
};

// For the task's metrics. Refuses an empty dataset, and warns of references that it cannot score.
absl::StatusOr<Scorer> MakeScorer(const Task& task, const Dataset& dataset,
                                  const RougeOptions& rouge);

struct EvaluationOptions {
  Precision precision = Precision::kFp32;
  int loader_threads = 0;  // Training uses as many.

  SettingGroup Settings() {
    return {"Ranks",
            {{"loader_threads", InRange(loader_threads, 0, 256),
              "Threads of each rank that load batches. They change no bit. 0: the rank's spare "
              "cores, up to 8.",
              Setting::kFreeOnResume | Setting::kPerMachine},
             {"precision", OneOf(precision, PrecisionNames()),
              "Of matrix products: fp32, tf32 (GPUs only), bf16 or fp16.",
              Setting::kEvaluate | Setting::kPredict},
             {"eval_precision", OneOf(precision, PrecisionNames()),
              "Of matrix products in evaluation: fp32, tf32 (GPUs only), bf16 or fp16.",
              Setting::kTrain}}};
  }
};

// A collective. Every rank gets the same bits, however many there are.
absl::StatusOr<Evaluation> Evaluate(Task& task, const Dataset& dataset, const Scorer& scorer,
                                    Communicator& communicator,
                                    const EvaluationOptions& options = {});

}  // namespace lockstep
