#include <iostream>

#include "base/program/program.h"
#include "kernels/runtime/heap.h"
#include "models/io/model_folder.h"
#include "trainer/run_flags.h"
#include "trainer/run_inputs.h"

namespace lockstep {
namespace {

absl::Status Measure(RunInputs& inputs, const StepOptions& options, int64_t bytes_before,
                     Communicator& communicator) {
  ASSIGN_OR_RETURN(const auto store,
                   InitializeStore(*inputs.task, RandomKey(0), communicator, options.store));
  StepRunner runner(*inputs.task, *store, communicator, options);
  for (StepSource steps(*inputs.train, options.plan, communicator); !runner.position().ends_run;) {
    ASSIGN_OR_RETURN(const std::optional<Step> step, steps.Next());
    RETURN_IF_ERROR(runner.Run(step.value(), [] { return Votes(); }).status());
  }
  const at::Tensor most = at::full({1}, HeapBytes() - bytes_before, at::kLong);
  RETURN_IF_ERROR(communicator.StartAllReduce(most, Combine::kMax)->Wait());
  if (communicator.rank() > 0) return absl::OkStatus();
  const int64_t trained = CountParameters(inputs.task->module()).trained;
  std::cout << absl::StreamFormat(
      "%d ranks: %.0f MB each, which is %.2f bytes for each of %d parameters\n",
      communicator.size(), most.item<double>() / 1e6, most.item<double>() / trained, trained);
  return absl::OkStatus();
}

absl::Status Main(const Arguments&) {
  ASSIGN_OR_RETURN(RunOptions options, RunOptionsFromFlags());
  // With Gloo, the collectives' buffers lie in the heap too.
  options.job.device = "cpu";
  options.job.backend = "gloo";
  const int64_t bytes_before = HeapBytes();
  ASSIGN_OR_RETURN(RunInputs inputs, RunInputs::Open(options, std::nullopt));
  return RunJob(options.job, inputs.ToWorkload(options), [&](Communicator& communicator) {
    return Measure(inputs, options.step, bytes_before, communicator);
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  lockstep::DeclareRunFlags();
  return lockstep::RunProgram(
      argc, argv, "Takes the flags of train, and prints the most that a rank holds between steps.",
      lockstep::Main);
}
