// HTTP downloads, through libcurl.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <string>

namespace lockstep {

struct HttpResponse {
  long status = 0;  // After the redirects.
  // By lower-case name. Where several responses have one, the first wins.
  std::map<std::string, std::string> headers;
};

// Both send the token, if there is one, to the URL's own host alone, and fail only if no whole
// answer came.
absl::StatusOr<HttpResponse> Head(const std::string& url, const std::string& token);

// Writes the body to `path`, and shows progress under `label` if it takes a while.
absl::StatusOr<HttpResponse> Download(const std::string& url, const std::string& token,
                                      const std::filesystem::path& path, const std::string& label);

}  // namespace lockstep
