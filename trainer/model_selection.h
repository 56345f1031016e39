// Evaluates on the dev set during training, and keeps the best model.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <optional>
#include <string_view>

#include "trainer/loop.h"

namespace lockstep {

// Every so many steps or epochs, and at the end of the run.
struct Interval {
  int64_t count = 1;
  bool in_epochs = true;

  // "500" or "2epoch"
  static absl::StatusOr<Interval> Parse(std::string_view text);
  bool IsDue(const Position& position) const;
};

// Replaces `folder` in one step. For rank 0.
absl::Status PublishModel(Task& task, const std::filesystem::path& folder);

struct SelectionOptions {
  Interval interval;
  std::string best_by;  // One of the task's metrics, or "loss". Empty: its first metric.
  RougeOptions rouge;
};

class ModelSelection final : public Participant {
 public:
  ModelSelection(Task& task, const Dataset& dev, const Scorer& scorer, SelectionOptions options,
                 std::filesystem::path best_folder, std::span<Reporter* const> reporters)
      : task_(task),
        dev_(dev),
        scorer_(scorer),
        options_(std::move(options)),
        best_folder_(std::move(best_folder)),
        reporters_(reporters) {}

  absl::Status AfterStep(const StepResult& result, Communicator& communicator) override;

  const std::optional<Evaluation>& best() const { return best_; }

 private:
  Task& task_;
  const Dataset& dev_;
  const Scorer& scorer_;
  SelectionOptions options_;
  std::filesystem::path best_folder_;
  std::span<Reporter* const> reporters_;
  std::optional<Evaluation> best_;
};

}  // namespace lockstep
