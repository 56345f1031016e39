// The folders under checkpoints/: writing, checking, finding and pruning them. docs/checkpoints.md
// has the format.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "base/json.h"

namespace lockstep {

inline constexpr std::string_view kOptimizerFile = "optimizer.safetensors";
inline constexpr std::string_view kStateFile = "state.json";
inline constexpr std::string_view kChecksumsFile = "checksums.json";

struct Checkpoint {
  std::filesystem::path folder;
  int64_t step;
  Json state;
};

// Fails with kDataLoss, and names the file, unless each file that the folder lists has its size and
// checksum.
absl::Status VerifyCheckpoint(const std::filesystem::path& folder);

// Verifies the checkpoint in a folder of any name, and reads its state.
absl::StatusOr<Checkpoint> ReadCheckpoint(const std::filesystem::path& folder);

// Returns the names of the files that Lockstep wrote into a checkpoint's folder. Any other files
// are the user's.
absl::StatusOr<std::set<std::string>> ListedFiles(const std::filesystem::path& folder);

// One run's checkpoints. Any rank may read them, and rank 0 alone changes them.
class CheckpointFolder {
 public:
  explicit CheckpointFolder(const std::filesystem::path& out) : root_(out / "checkpoints") {}

  std::filesystem::path Of(int64_t step) const;

  // Lists the checkpoints without checking them.
  absl::StatusOr<std::vector<int64_t>> StepsFromLast() const;

  // Returns the latest checkpoint that is whole, and warns of each later one. It returns nothing if
  // there is no checkpoint, and an error if all are damaged.
  absl::StatusOr<std::optional<Checkpoint>> Latest() const;

  // Writes a checkpoint, which appears whole or not at all. `fill` adds the tensors and the model's
  // other files.
  absl::Status Write(int64_t step, const Json& state,
                     absl::FunctionRef<absl::Status(const std::filesystem::path&)> fill) const;

  // Removes all checkpoints but the last few, and those that the last few list under "ranking" in
  // their state. Files that a user has put into a removed checkpoint stay, in step-N.kept.
  absl::Status Prune(int64_t keep_last);

  // Removes what an interrupted run left half done, and renames the checkpoints after `step`,
  // which are damaged.
  absl::Status TidyAfter(int64_t step) const;

 private:
  absl::StatusOr<std::vector<std::filesystem::path>> Entries() const;

  std::filesystem::path root_;
  // It holds each step's ranking, so that a run which keeps many checkpoints reads the state of
  // each once.
  std::map<int64_t, std::vector<int64_t>> rankings_;
};

}  // namespace lockstep
