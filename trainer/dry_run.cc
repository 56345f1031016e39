#include <absl/strings/str_replace.h>

#include <iostream>

#include "base/status.h"
#include "trainer/reporters/console.h"
#include "trainer/resume.h"
#include "trainer/run_messages.h"

namespace lockstep {
namespace {

absl::Status LoadEpoch(TrainingData& data, const RunOptions& options, Communicator& communicator) {
  ASSIGN_OR_RETURN(const int threads,
                   ChooseLoaderThreads(options.evaluation.loader_threads, communicator));
  PlanOptions plan = options.step.plan;
  plan.max_epochs = 1;
  plan.max_steps = 0;
  plan.earlier_lengths.clear();
  const Stopwatch stopwatch;
  int64_t steps = 0;
  int64_t micro_batches = 0;
  double length = 0;
  double padded = 0;
  double largest = 0;
  for (StepSource source(data, plan, communicator, threads);; ++steps) {
    ASSIGN_OR_RETURN(const std::optional<Step> step, source.Next());
    if (!step) break;
    micro_batches += std::ssize(step->plan);
    length += step->length;
    for (const MicroBatch& micro_batch : step->plan) {
      padded += micro_batch.padded_length;
      largest = std::max<double>(largest, micro_batch.padded_length);
    }
  }
  RETURN_IF_ERROR(communicator.AllGatherBytes("").status());
  if (communicator.rank() != 0) return absl::OkStatus();
  const double seconds = stopwatch.Seconds();
  const LengthUnit& unit = data.unit();
  const std::string name = absl::StrReplaceAll(unit.name, {{"_", " "}});
  std::cout << absl::StreamFormat(
      "An epoch has %d examples (%.0f %s) in %d steps and %d micro-batches.\n"
      "Padding is %.1f%% of them, and the largest has %.0f %s.\n"
      "With --nproc=%d and --loader_threads=%d, loading took %.1f s: %.0f examples and %.0f %s a "
      "second.\n",
      data.examples(), length / unit.length, name, steps, micro_batches,
      100 * (1 - length / padded), largest / unit.length, name, communicator.size(), threads,
      seconds, data.examples() / seconds, length / unit.length / seconds, name);
  const auto [max_epochs, max_steps] = options.step.plan.length();
  const double all_steps = std::min(max_epochs > 0 ? 1.0 * max_epochs * steps : INFINITY,
                                    max_steps > 0 ? 1.0 * max_steps : INFINITY);
  std::cout << absl::StreamFormat("The run has about %.0f steps.\n", all_steps) << std::flush;
  if (const auto warning = ShortRunWarning(all_steps, options.step.update.schedule.warmup_steps))
    LOG(WARNING) << *warning;
  return absl::OkStatus();
}

}  // namespace

absl::Status DryRun(const RunOptions& options) {
  ASSIGN_OR_RETURN(const auto checkpoint, CheckpointFolder(options.out).Latest());
  ASSIGN_OR_RETURN(const RunOptions resumed,
                   checkpoint ? OptionsToResume(options, *checkpoint) : options);
  ASSIGN_OR_RETURN(RunInputs inputs, RunInputs::Open(resumed, checkpoint));
  if (checkpoint)
    std::cout << "The run would resume from " << checkpoint->folder.string() << "\n" << std::flush;
  return RunJob(resumed.job, inputs.ToWorkload(resumed), [&](Communicator& communicator) {
    ASSIGN_OR_RETURN(const std::string needs, CheckResources(resumed, inputs, communicator));
    std::cout << needs << std::flush;
    return LoadEpoch(*inputs.train, resumed, communicator);
  });
}

}  // namespace lockstep
