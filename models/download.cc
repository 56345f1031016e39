#include "models/download.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <iostream>
#include <memory>

#include "base/file.h"
#include "base/machine.h"
#include "base/status.h"

namespace lockstep {
namespace {

using Clock = std::chrono::steady_clock;

struct Transfer {
  std::filesystem::path path;  // Empty for the headers alone.
  std::string label;
  Descriptor file;
  absl::Status written;
  HttpResponse response;
  bool on_terminal = isatty(STDERR_FILENO) != 0;
  bool line_is_open = false;
  Clock::time_point next_report = Clock::now() + std::chrono::seconds(1);
};

size_t OnBody(char* bytes, size_t, size_t size, Transfer* transfer) {
  transfer->written = WriteAll(transfer->file, transfer->path, {bytes, size});
  return transfer->written.ok() ? size : CURL_WRITEFUNC_ERROR;
}

size_t OnHeader(char* bytes, size_t, size_t size, Transfer* transfer) {
  const std::pair<std::string_view, std::string_view> header =
      absl::StrSplit(std::string_view(bytes, size), absl::MaxSplits(':', 1));
  transfer->response.headers.emplace(absl::AsciiStrToLower(header.first),
                                     absl::StripAsciiWhitespace(header.second));
  return size;
}

int OnProgress(Transfer* transfer, curl_off_t total, curl_off_t done, curl_off_t, curl_off_t) {
  if (Clock::now() < transfer->next_report || done == 0) return 0;
  transfer->next_report =
      Clock::now() + std::chrono::milliseconds(transfer->on_terminal ? 200 : 5000);
  transfer->line_is_open = transfer->on_terminal;
  std::cerr << absl::StrFormat("%s: %.0f%s MB%c", transfer->label, done / 1e6,
                               total > 0 ? absl::StrFormat(" of %.0f", total / 1e6) : "",
                               transfer->on_terminal ? '\r' : '\n')
            << std::flush;
  return 0;
}

// Empty if libcurl's own will do.
std::string Certificates(CURL* curl) {
  // The names by which Python's clients find a site's own.
  std::string named = Variable({"SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"});
  if (!named.empty()) return named;
  const char* own = nullptr;
  curl_easy_getinfo(curl, CURLINFO_CAINFO, &own);
  if (own != nullptr && Exists(own)) return "";
  // The archive brings none. These are Debian's, Red Hat's and SUSE's.
  for (const char* bundle : {"/etc/ssl/certs/ca-certificates.crt",
                             "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"}) {
    if (Exists(bundle)) return bundle;
  }
  return "";
}

void Configure(CURL* curl, const std::string& token, Transfer& transfer) {
  constexpr long kSilentSeconds = 120;
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_NOBODY, transfer.path.empty() ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "lockstep");
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  if (!token.empty()) {
    curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token.c_str());
  }
  if (const std::string bundle = Certificates(curl); !bundle.empty())
    curl_easy_setopt(curl, CURLOPT_CAINFO, bundle.c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

absl::StatusOr<HttpResponse> Perform(const std::string& url, const std::string& token,
                                     Transfer& transfer) {
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) return absl::InternalError("libcurl cannot start");
  curl_easy_setopt(curl.get(), CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, error.data());
  Configure(curl.get(), token, transfer);
  const CURLcode outcome = curl_easy_perform(curl.get());
  if (transfer.line_is_open) std::cerr << "\033[K" << std::flush;
  RETURN_IF_ERROR(transfer.written);
  if (outcome != CURLE_OK) {
    return absl::UnavailableError(absl::StrCat(
        "cannot download ", url, ": ", error[0] != 0 ? error.data() : curl_easy_strerror(outcome)));
  }
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &transfer.response.status);
  return transfer.response;
}

}  // namespace

absl::StatusOr<HttpResponse> Head(const std::string& url, const std::string& token) {
  Transfer transfer;
  return Perform(url, token, transfer);
}

absl::StatusOr<HttpResponse> Download(const std::string& url, const std::string& token,
                                      const std::filesystem::path& path, const std::string& label) {
  ASSIGN_OR_RETURN(Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  Transfer transfer{.path = path, .label = label, .file = std::move(file)};
  ASSIGN_OR_RETURN(HttpResponse response, Perform(url, token, transfer));
  RETURN_IF_ERROR(Sync(transfer.file, path));
  return response;
}

}  // namespace lockstep
