// A whole run: from options to the files under its output folder.
#pragma once

#include <absl/status/status.h>

#include <filesystem>
#include <string>

#include "comm/job.h"
#include "models/registry.h"
#include "trainer/model_selection.h"

namespace lockstep {

struct RunOptions {
  TaskOptions task;
  TrainOptions train;
  JobOptions job;
  std::filesystem::path train_corpus;
  std::filesystem::path dev_corpus;  // May be empty; then there is no best/.
  std::filesystem::path out;
  SelectionOptions selection;
  int64_t log_every = 10;
  std::string flags;         // The contents of flags.txt.
  std::string shared_flags;  // Those that must be the same on all ranks.
  std::string closing_text;  // Printed at the end.
};

// Checks the corpora, starts the ranks and trains. Refuses a folder that holds another run's model.
absl::Status RunTraining(const RunOptions& options);

}  // namespace lockstep
