// The training corpus, of which one slice is in memory at a time.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "models/task.h"

namespace lockstep {

class TrainingData {
 public:
  // Reads every slice once, so that all bad records are listed before step 1.
  static absl::StatusOr<TrainingData> Open(Task& task, const std::filesystem::path& corpus,
                                           int64_t slices = 1);

  int64_t slices() const { return std::ssize(digests_); }
  int64_t examples() const { return examples_; }
  const LengthUnit& unit() const { return unit_; }
  std::string digest() const;

  // Returns a slice, which is valid until another is asked for. It fails if the corpus has changed
  // since Open.
  absl::StatusOr<const Dataset*> Hold(int64_t slice);

 private:
  TrainingData(Task& task, std::filesystem::path corpus, int64_t slices)
      : task_(&task), corpus_(std::move(corpus)), digests_(slices) {}

  void Release();
  absl::Status CheckIds(std::vector<uint64_t> hashes);

  Task* task_;
  std::filesystem::path corpus_;
  std::vector<std::string> digests_;
  int64_t examples_ = 0;
  LengthUnit unit_;
  std::unique_ptr<Dataset> held_;
  int64_t held_slice_ = 0;
};

}  // namespace lockstep
