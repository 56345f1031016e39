// A whole run: from options to the files under its output folder.
#pragma once

#include <absl/status/status.h>

#include "eval/common_flags.h"
#include "trainer/loop.h"

namespace lockstep {

struct RunOptions : CommonOptions {
  StepOptions step;
  std::filesystem::path train_corpus;
  std::filesystem::path dev_corpus;  // If it is empty, there is no best/ or average/.
  std::filesystem::path out;
  int64_t data_slices = 1;
  std::vector<std::string> freeze;
  SelectionOptions selection;
  SavingOptions saving;
  int64_t log_every = 10;
  bool keep_optimizer = false;
  bool dry_run = false;
  std::string flags;         // It is the text of flags.txt.
  std::string shared_flags;  // These flags must be the same on all ranks.
  // These flags must be the same on resume. Flags that are at their defaults are left out.
  std::map<std::string, std::string> recipe;
  std::string closing_text;  // It is printed when the run is finished.
};

// Checks the corpora, starts the ranks and trains, from the folder's latest checkpoint if it has
// one. A pause is no error.
absl::Status RunTraining(const RunOptions& options);

// Loads and batches one epoch without running the model, prints what it found, and writes nothing.
absl::Status DryRun(const RunOptions& options);

}  // namespace lockstep
