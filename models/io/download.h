// HTTP downloads, through libcurl.
#pragma once

#include <absl/status/statusor.h>

#include <chrono>
#include <filesystem>
#include <map>
#include <string>

namespace lockstep {

struct HttpRequest {
  std::string url;
  std::string token;  // If there is one, it goes to the URL's own host alone.
  // After a broken connection, or a status such as 429 or 503, the request is repeated so many
  // times in a row. The pauses between double from `first_pause`, unless the server asks for a
  // longer one.
  int retries = 0;
  std::chrono::milliseconds first_pause{};
};

struct HttpResponse {
  long status = 0;  // It is the status after the redirects.
  // The names are in lower case. Where several responses have one name, the first wins.
  std::map<std::string, std::string> headers;
};

// Both fail with kUnavailable when the retries have run out.
absl::StatusOr<HttpResponse> Head(const HttpRequest& request);

// Adds to the file at `path` the part of the body that it lacks, and shows progress under `label`
// if that takes a while. The status is 200 once the file is whole.
absl::StatusOr<HttpResponse> Download(const HttpRequest& request, const std::filesystem::path& path,
                                      const std::string& label);

}  // namespace lockstep
