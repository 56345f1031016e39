#include "trainer/run.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>
#include <sys/file.h>

#include <iostream>

#include "base/file.h"
#include "base/status.h"
#include "base/text.h"
#include "models/model_folder.h"
#include "trainer/reporters.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

struct Inputs {
  std::unique_ptr<Task> task;
  std::unique_ptr<Dataset> train;
  std::unique_ptr<Dataset> dev;  // May be null.
  Scorer scorer;
};

absl::StatusOr<Inputs> OpenInputs(const RunOptions& options) {
  Inputs inputs;
  ASSIGN_OR_RETURN(inputs.task, CreateTask(options.task));
  const std::vector<std::string> metrics = inputs.task->metrics();
  const std::string& by = options.selection.best_by;
  if (!by.empty() && by != "loss" && std::ranges::count(metrics, by) == 0) {
    return BadInput("--best_by is ", Quoted(by), "; choose one of loss, ",
                    absl::StrJoin(metrics, ", "));
  }
  ASSIGN_OR_RETURN(inputs.train, inputs.task->Open(options.train_corpus, Split::kTrain));
  if (!options.dev_corpus.empty()) {
    ASSIGN_OR_RETURN(inputs.dev, inputs.task->Open(options.dev_corpus, Split::kEvaluation));
    ASSIGN_OR_RETURN(inputs.scorer, MakeScorer(*inputs.task, *inputs.dev, options.selection.rouge));
  }
  return inputs;
}

// The folder is this run's for as long as the descriptor is open.
absl::StatusOr<Descriptor> ClaimFolder(const fs::path& out) {
  RETURN_IF_ERROR(MakeFolder(out));
  ASSIGN_OR_RETURN(Descriptor lock, OpenFile(out / ".lock", O_WRONLY | O_CREAT));
  // Some cluster file systems have no locks; that is no reason to stop.
  if (flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return BadInput("another run is writing to ", out.string(), "; choose another --out");
  }
  for (const char* model : {"final", "best"}) {
    if (std::error_code ignored; fs::exists(out / model, ignored)) {
      return BadInput((out / model).string(),
                      " is from an earlier run; choose another --out, or remove that folder");
    }
  }
  return lock;
}

void PrintOpening(const RunOptions& options, const Inputs& inputs,
                  const Communicator& communicator) {
  std::cout << absl::StreamFormat(
                   "Training %s (%.2fM parameters) on %d examples, with %d %s %s, into %s\n",
                   options.task.model, CountParameters(inputs.task->module()) / 1e6,
                   inputs.train->lengths().size(), communicator.size(),
                   c10::DeviceTypeName(communicator.device().type()),
                   communicator.size() == 1 ? "rank" : "ranks", options.out.string())
            << std::flush;
  const int idle = communicator.size() - options.train.plan.micro_batches;
  LOG_IF(WARNING, idle > 0) << idle << " of the " << communicator.size()
                            << " ranks will idle, as --micro_batches is "
                            << options.train.plan.micro_batches;
}

void PrintBest(const Evaluation& best, const Dataset& dev, const fs::path& folder) {
  std::cout << "\nThe best model is " << folder.string() << ": dev " << best.Summary() << "\n";
  if (!best.settings.empty()) std::cout << "ROUGE: " << best.settings << "\n";
  const int64_t examples = std::ssize(best.hypotheses);
  const int64_t shown = std::min<int64_t>(examples, 3);
  for (int64_t i = 0; i < shown; ++i) {
    const int64_t example = i * examples / shown;
    std::cout << "\n  reference: " << Printable(SingleSpaced(dev.references(example)[0]))
              << "\n  model:     " << Printable(best.hypotheses[example]) << "\n";
  }
}

absl::Status RunRank(const RunOptions& options, const Inputs& inputs, Communicator& communicator) {
  Task& task = *inputs.task;
  const bool writes = communicator.rank() == 0;
  Descriptor claim;
  if (writes) {
    ASSIGN_OR_RETURN(claim, ClaimFolder(options.out));
    RETURN_IF_ERROR(WriteFile(options.out / "flags.txt", options.flags));
    PrintOpening(options, inputs, communicator);
  }
  RETURN_IF_ERROR(
      InitializeTask(task, RandomKey(options.train.plan.seed).With("weights"), communicator));

  std::unique_ptr<Reporter> console;
  std::unique_ptr<Reporter> metrics;
  std::vector<Reporter*> reporters;
  if (writes) {
    console = MakeConsoleReporter(*inputs.train, std::cout);
    ASSIGN_OR_RETURN(metrics,
                     MakeMetricsReporter(options.out / "metrics.jsonl", options.log_every));
    reporters = {console.get(), metrics.get()};
  }
  std::optional<ModelSelection> selection;
  std::vector<Participant*> participants;
  if (inputs.dev) {
    participants.push_back(&selection.emplace(task, *inputs.dev, inputs.scorer, options.selection,
                                              options.out / "best", reporters));
  }
  RETURN_IF_ERROR(Train(task, *inputs.train, options.train, communicator, participants, reporters));

  if (!writes) return absl::OkStatus();
  RETURN_IF_ERROR(PublishModel(task, options.out / "final"));
  if (selection && selection->best())
    PrintBest(*selection->best(), *inputs.dev, options.out / "best");
  std::cout << "\nThe last model is " << (options.out / "final").string() << "\n"
            << options.closing_text;
  return absl::OkStatus();
}

}  // namespace

absl::Status RunTraining(const RunOptions& options) {
  ASSIGN_OR_RETURN(const Inputs inputs, OpenInputs(options));
  // Weights, integer sums and two moments, as much again for activations, and room for LibTorch.
  const Workload workload{
      .useful_ranks = options.train.plan.micro_batches,
      .bytes_per_rank = 40 * CountParameters(inputs.task->module()) + (512 << 20),
      .identity = {{"flags", options.shared_flags},
                   {"training data, vocabulary or decoding", Digest(*inputs.train)},
                   {"dev data", inputs.dev ? Digest(*inputs.dev) : ""}}};
  return RunJob(options.job, workload,
                [&](Communicator& communicator) { return RunRank(options, inputs, communicator); });
}

}  // namespace lockstep
