// Models from the Hugging Face Hub, in the cache that Python's clients use.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <filesystem>
#include <string>

#include "models/io/download.h"

namespace lockstep {

struct HubOptions {
  std::string endpoint = "https://huggingface.co";
  std::filesystem::path cache;
  std::string token;
  bool offline = false;
  // It is the pause before a request is first repeated.
  std::chrono::milliseconds first_pause{500};

  // Reads HF_ENDPOINT, HF_HUB_CACHE, HF_HOME, HF_TOKEN, HF_HUB_OFFLINE and their relatives.
  static HubOptions FromEnvironment();
};

// Accepts "name" and "owner/name", each perhaps with "@revision". A revision may have slashes, as
// "refs/pr/1" does.
bool IsHubName(std::string_view name);

// One commit of a model.
class HubModel {
 public:
  // Fetches config.json, which settles the commit. A name without a revision means the commit that
  // the cache has, so that a command keeps meaning the same weights. With a branch or a tag in the
  // name, or with `ask_hub`, the hub says which it is, unless it cannot be reached.
  static absl::StatusOr<HubModel> Open(std::string_view name, HubOptions options,
                                       bool ask_hub = false);

  // Makes sure that folder() has the file, or returns false if the model has none. Offline, a file
  // that is not cached counts as absent.
  absl::StatusOr<bool> Fetch(const std::string& file);

  // Says that the cache has the weights. From then on, a file that cannot be fetched, because the
  // hub is down or the cache is read-only, counts as absent, with a warning.
  void DoWithoutHub() { can_do_without_hub_ = true; }

  // Makes the name mean this commit in the cache. Call it once the files are there, so that a
  // failed download leaves the earlier commit in use.
  absl::Status Remember() const;

  const std::string& commit() const { return commit_; }
  bool has_asked_hub() const { return has_asked_hub_; }
  std::filesystem::path folder() const { return root_ / "snapshots" / commit_; }

 private:
  HttpRequest RequestFor(const std::string& file) const;
  absl::Status AskForCommit();
  // Leaves the commit empty if the hub has no such model.
  absl::Status FetchLatestConfig();
  absl::StatusOr<bool> FetchAlone(const std::string& file);
  // Returns the name of the blob. A download that does not match a checksum in `etag` is dropped.
  absl::StatusOr<std::string> FetchBlob(const std::string& file, const std::string& etag) const;

  HubOptions options_;
  std::string repository_;
  std::string revision_;
  std::filesystem::path root_;
  std::string commit_;  // It is empty until it is known.
  bool has_asked_hub_ = false;
  bool can_do_without_hub_ = false;
};

}  // namespace lockstep
