#include "trainer/loop.h"

#include "base/status.h"
#include "data/prefetcher.h"

namespace lockstep {

absl::Status Train(Task& task, const Dataset& dataset, const TrainOptions& options,
                   Communicator& communicator, std::span<Participant* const> participants,
                   std::span<Reporter* const> reporters) {
  StepRunner runner(task, communicator, options);
  StepSource source(dataset, options.plan, communicator.rank(), communicator.size());
  Prefetcher<Step> steps(/*depth=*/2, [&] { return source.Next(); });
  for (int skipped_in_a_row = 0; skipped_in_a_row < kMaxSkippedSteps;) {
    ASSIGN_OR_RETURN(const std::optional<Step> step, steps.Next());
    if (!step) return absl::OkStatus();
    ASSIGN_OR_RETURN(const StepResult result,
                     At(absl::StrCat("step ", step->position.step), runner.Run(*step)));
    for (Reporter* reporter : reporters) RETURN_IF_ERROR(reporter->OnStep(result));
    for (Participant* participant : participants)
      RETURN_IF_ERROR(participant->AfterStep(result, communicator));
    skipped_in_a_row = result.skipped ? skipped_in_a_row + 1 : 0;
  }
  return absl::AbortedError(absl::StrCat(kMaxSkippedSteps,
                                         " steps in a row had gradients that were not finite or "
                                         "too large; try a lower --learning_rate"));
}

}  // namespace lockstep
