#include "trainer/run_messages.h"

#include <iostream>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "trainer/reporters/console.h"
#include "trainer/store/memory_advice.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

std::string Rounded(int64_t count) {
  if (count == 0) return "no";
  return count < 999'500'000 ? absl::StrFormat("%.3gM", count / 1e6)
                             : absl::StrFormat("%.3gB", count / 1e9);
}

// Returns the most that the run's folder holds at a time.
int64_t DiskBytes(const RunOptions& options, const MemoryNeeds& needs) {
  const auto [trained, frozen, of_base_model] = needs.parameters;
  const bool has_dev = !options.dev_corpus.empty();
  const int64_t checkpoint =
      4 * ((1 + needs.optimizer_numbers + needs.copies) * trained + frozen - of_base_model);
  // One more is being written before the oldest goes.
  const int64_t checkpoints =
      options.saving.keep_last + (has_dev ? options.selection.keep_best : 0) + 1;
  return checkpoints * checkpoint + (has_dev ? 3 : 1) * int64_t{4} * (trained + frozen);
}

void WarnOfSmallDisk(const fs::path& out, int64_t needed) {
  std::error_code error;
  fs::path folder = fs::absolute(out, error);
  // A run that has checkpoints has taken some of its room already.
  if (Exists(folder / "checkpoints")) return;
  while (!Exists(folder) && folder.has_relative_path()) folder = folder.parent_path();
  const auto free = static_cast<int64_t>(fs::space(folder, error).available);
  LOG_IF(WARNING, !error && free < needed)
      << "the run may need " << Gigabytes(needed) << " of disk, and " << Gigabytes(free)
      << " are free. A lower --keep_best or --keep_last needs less.";
}

void PrintBest(const RunScores& scores, const std::string& folder) {
  const DevSummary& best = scores.best.value();
  std::cout << "\nThe best model is " << folder << ", from step " << best.step << ": dev "
            << best.text << "\n";
  if (scores.start) {
    std::cout << (scores.is_start_unbeaten
                      ? "But it is no better than the model from which the run started"
                      : "The run started from")
              << ": dev " << *scores.start << "\n";
  }
  std::cout << SettingsAsText(best.scores);
  for (const DevOutput& sample : best.samples)
    std::cout << "\n  reference: " << Printable(sample.reference)
              << "\n  model:     " << Printable(sample.text) << "\n";
  if (!best.samples.empty() && std::ranges::all_of(best.samples, IsBlank, &DevOutput::text))
    std::cout << "\nThe model writes nothing yet. " << kHowToGetMoreSteps << "\n";
}

}  // namespace

void PrintOpening(const RunOptions& options, const RunInputs& inputs,
                  const std::optional<Checkpoint>& checkpoint, const Communicator& communicator) {
  const ParameterCounts counts = CountParameters(inputs.task->module());
  std::cout << absl::StreamFormat(
      "Training %s (%s trained and %s frozen parameters) on %d examples, with %d %s %s, into %s\n",
      options.task.model, Rounded(counts.trained), Rounded(counts.frozen), inputs.train->examples(),
      communicator.size(), c10::DeviceTypeName(communicator.device().type()),
      communicator.size() == 1 ? "rank" : absl::StrCat("ranks over ", communicator.backend()),
      options.out.string());
  const PlanOptions& plan = options.step.plan;
  if (!checkpoint && !plan.earlier_lengths.empty())
    std::cout << "By --earlier_lengths, its rate follows that of a run which was extended.\n";
  std::cout << std::flush;
  if (!checkpoint) return;
  std::cout << "Resuming from " << checkpoint->folder.string() << "\n";
  if (plan.earlier_lengths.contains(checkpoint->step)) {
    std::cout << "The run is extended from " << plan.LengthAt(checkpoint->step).Describe() << " to "
              << plan.LengthAt(checkpoint->step + 1).Describe()
              << ", and goes on at the rate that the longer run has here.\n";
  }
  std::cout << std::flush;
  const std::string kernels = KernelFingerprint(communicator.device(), inputs.has_portable_bits);
  LOG_IF(WARNING, checkpoint->state.at("kernels") != kernels)
      << "the bits will differ from an unbroken run's: the checkpoint is from "
      << Printable(checkpoint->state.at("kernels").get<std::string>()) << ", and this is "
      << kernels;
}

absl::StatusOr<std::string> CheckResources(const RunOptions& options, const RunInputs& inputs,
                                           Communicator& communicator) {
  const StepOptions& step = options.step;
  ASSIGN_OR_RETURN(const int64_t memory, MemoryForEachRank(communicator));
  if (communicator.rank() != 0) return "";
  const int idle = communicator.size() - step.plan.micro_batches;
  LOG_IF(WARNING, idle > 0) << idle << " of the " << communicator.size()
                            << " ranks will idle, as --micro_batches is "
                            << step.plan.micro_batches;
  MemoryNeeds needs{CountParameters(inputs.task->module()), step.store,
                    step.update.optimizer.NumbersForEachWeight(), inputs.WeightCopies(options),
                    communicator.size()};
  const int64_t disk = DiskBytes(options, needs);
  WarnOfSmallDisk(options.out, disk);
  // GPUs share no placeholder, and its values may have 16 bits.
  if (!communicator.device().is_cpu()) needs.parameters.placeholders /= 2;
  if (const std::optional<std::string> advice = needs.Advice(memory)) LOG(WARNING) << *advice;
  return absl::StrCat(
      "Each rank needs ", Gigabytes(needs.LastingBytes()),
      " for weights, gradient sums and the optimizer, plus a micro-batch's activations, and has ",
      Gigabytes(memory), ".\nThe checkpoints and models need about ", Gigabytes(disk),
      " of disk.\n");
}

void PrintClosing(const RunOptions& options, const ModelSelection& selection,
                  const std::optional<std::string>& average) {
  const auto folder = [&](const char* name) { return (options.out / name).string(); };
  if (selection.StopsEarly())
    std::cout << "\nStopped early: " << selection.stale_evaluations()
              << " evaluations brought no new best. To go on, raise --patience, or set it to 0.\n";
  if (selection.best()) PrintBest(selection.Scores(), folder("best"));
  std::cout << "\nThe last model is " << folder("final") << ".\n";
  if (selection.Ranking().size() > 1 && Exists(folder("average"))) {
    std::cout << "The mean of the best few is " << folder("average")
              << (average ? ": dev " + *average : ", which `evaluate` can score.") << "\n";
  }
  std::cout << "The curves are in " << folder("report.html") << ".\n" << options.closing_text;
}

}  // namespace lockstep
