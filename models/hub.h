// Models from the Hugging Face Hub, in the cache that Python's clients use.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>

namespace lockstep {

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  std::filesystem::path cache;
  std::string token;
  bool offline = false;

  // From HF_ENDPOINT, HF_HUB_CACHE, HF_HOME, HF_TOKEN, HF_HUB_OFFLINE and their relatives.
  static HubOptions FromEnvironment();
};

// "name", "owner/name", or either with "@revision".
bool IsHubName(std::string_view name);

// One commit of a model. What the cache has is used without asking the hub for anything newer, so
// a command keeps meaning the same weights.
class HubModel {
 public:
  // Fetches config.json, which settles the commit.
  static absl::StatusOr<HubModel> Open(std::string_view name, HubOptions options);

  // Makes sure that folder() has the file, or returns false if the model has none. Offline, a file
  // that is not cached counts as absent.
  absl::StatusOr<bool> Fetch(const std::string& file);

  std::filesystem::path folder() const { return root_ / "snapshots" / commit_; }

 private:
  absl::StatusOr<bool> FetchAlone(const std::string& file);
  // Returns the name of the blob. A download that does not match a checksum in `etag` is dropped.
  absl::StatusOr<std::string> FetchBlob(const std::string& url, const std::string& etag,
                                        const std::string& label) const;

  HubOptions options_;
  std::string repository_;
  std::string revision_;
  std::filesystem::path root_;
  std::string commit_;  // Empty until it is known.
};

}  // namespace lockstep
