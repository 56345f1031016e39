#include "trainer/model_selection.h"

#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include "base/file.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {

absl::StatusOr<Interval> Interval::Parse(std::string_view text) {
  std::string_view number = text;
  Interval interval{.in_epochs = absl::ConsumeSuffix(&number, "epoch") ||
                                 absl::ConsumeSuffix(&number, "epochs")};
  if (absl::SimpleAtoi(number, &interval.count) && interval.count > 0) return interval;
  return BadInput("expected steps or epochs, such as 500 or 1epoch, not ", Quoted(text));
}

bool Interval::IsDue(const Position& position) const {
  if (position.ends_run) return true;
  return in_epochs ? position.ends_epoch && position.epoch % count == 0
                   : position.step % count == 0;
}

absl::Status PublishModel(Task& task, const std::filesystem::path& folder) {
  return PublishFolder(folder,
                       [&](const std::filesystem::path& fresh) { return task.Save(fresh); });
}

absl::Status ModelSelection::AfterStep(const StepResult& result, Communicator& communicator) {
  if (!options_.interval.IsDue(result.position)) return absl::OkStatus();
  ASSIGN_OR_RETURN(Evaluation evaluation, Evaluate(task_, dev_, scorer_, communicator));
  const std::string by = options_.best_by.empty() ? task_.metrics().at(0) : options_.best_by;
  const bool is_best =
      std::isfinite(evaluation.losses.Total()) && (!best_ || evaluation.IsBetterThan(*best_, by));
  if (is_best && communicator.rank() == 0) RETURN_IF_ERROR(PublishModel(task_, best_folder_));
  for (Reporter* reporter : reporters_)
    RETURN_IF_ERROR(reporter->OnEvaluation(result.position, evaluation, is_best));
  if (is_best) best_ = std::move(evaluation);
  return absl::OkStatus();
}

}  // namespace lockstep
