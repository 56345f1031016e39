#pragma once

#include <filesystem>
#include <map>
#include <string>

#include "comm/job.h"
#include "models/registry.h"
#include "trainer/loop.h"

namespace lockstep {

struct RunOptions {
  TaskOptions task;
  StepOptions step;
  JobOptions job;
  int loader_threads = 0;  // Of each rank. 0: as ChooseLoaderThreads says.
  std::filesystem::path train_corpus;
  std::filesystem::path dev_corpus;  // May be empty; then there is no best/ or average/.
  std::filesystem::path out;
  int64_t data_slices = 1;
  std::vector<std::string> freeze;
  SelectionOptions selection;
  SavingOptions saving;
  int64_t log_every = 10;
  std::string flags;         // The contents of flags.txt.
  std::string shared_flags;  // Those that must be the same on all ranks.
  // Those that must be the same on resume, where they are not at their defaults.
  std::map<std::string, std::string> recipe;
  std::string closing_text;  // Printed when the run is finished.
};

}  // namespace lockstep
