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

 private:
  std::filesystem::path out_;
  Descriptor lock_;
  bool is_new_ = false;
};

// Refuses a folder with models in it, for a run that starts at step 1.
absl::Status CheckNoModels(const std::filesystem::path& out);

// Moves `path`, unless it is absent or empty, out of the way of what this run will write there.
absl::Status KeepEarlier(const std::filesystem::path& path);

}  // namespace lockstep
