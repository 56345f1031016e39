// Who may write to --out.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>

#include "base/file.h"

namespace lockstep {

// The folder is this run's while the claim lives, in this process or in one forked from it.
class FolderClaim {
 public:
  // Makes the folder if need be. Refuses one that another run is using.
  static absl::StatusOr<std::unique_ptr<FolderClaim>> Take(const std::filesystem::path& out);

  explicit FolderClaim(std::filesystem::path out) : out_(std::move(out)) {}
  // Removes a folder that Take made, if nothing was put into it.
  ~FolderClaim();

  // Fails if the folder has been removed or moved, so that its path may now be another run's.
  absl::Status Check() const;

 private:
  std::filesystem::path out_;
  Descriptor lock_;
  bool is_new_ = false;
};

// Says whether the folder has a flags.txt that Lockstep wrote.
bool HoldsRun(const std::filesystem::path& out);

// Refuses a folder with models in it, for a run that starts at step 1.
absl::Status CheckNoModels(const std::filesystem::path& out);

// This text begins the line of flags.txt that has the commit of a model from the hub.
inline constexpr std::string_view kCommitComment = "# The commit of --model is ";

// Writes flags.txt, and sets aside a flags.txt or a report.html that Lockstep did not write.
absl::Status WriteFlags(const std::filesystem::path& out, std::string_view flags);

}  // namespace lockstep
