#include "models/io/download.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_split.h>
#include <curl/curl.h>
#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <iostream>
#include <memory>
#include <thread>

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
  int64_t held = 0;  // The bytes that the file had when this request began.
  int64_t received = 0;
  CURL* curl = nullptr;
  absl::Status written;
  HttpResponse response;
  bool on_terminal = isatty(STDERR_FILENO) != 0;
  bool line_is_open = false;
  Clock::time_point next_report = Clock::now() + std::chrono::seconds(1);
};

size_t OnBody(char* bytes, size_t, size_t size, Transfer* transfer) {
  long status = 0;
  curl_easy_getinfo(transfer->curl, CURLINFO_RESPONSE_CODE, &status);
  if (status != 200 && status != 206) return size;
  // A server that ignores the range starts from the beginning.
  const int64_t known =
      status == 200 ? std::clamp<int64_t>(transfer->held - transfer->received, 0, size) : 0;
  transfer->received += size;
  transfer->written = WriteAll(transfer->file, transfer->path, {bytes + known, size - known});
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
  std::cerr << absl::StrFormat(
                   "%s: %.0f%s MB%c", transfer->label, (transfer->held + done) / 1e6,
                   total > 0 ? absl::StrFormat(" of %.0f", (transfer->held + total) / 1e6) : "",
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
  if (transfer.held > 0)
    curl_easy_setopt(curl, CURLOPT_RANGE, absl::StrCat(transfer.held, "-").c_str());
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, OnBody);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_HEADERFUNCTION, OnHeader);
  curl_easy_setopt(curl, CURLOPT_HEADERDATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, OnProgress);
  curl_easy_setopt(curl, CURLOPT_XFERINFODATA, &transfer);
  curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
}

struct Attempt {
  std::string failure;  // Empty if the server has given its answer.
  bool may_pass = true;
  std::chrono::seconds asked_pause{};
};

absl::StatusOr<Attempt> Try(const HttpRequest& request, Transfer& transfer) {
  std::array<char, CURL_ERROR_SIZE> error{};
  const std::unique_ptr<CURL, void (*)(CURL*)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) return absl::InternalError("libcurl cannot start");
  transfer.curl = curl.get();
  transfer.response = {};
  transfer.received = 0;
  curl_easy_setopt(curl.get(), CURLOPT_URL, request.url.c_str());
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, error.data());
  Configure(curl.get(), request.token, transfer);
  const CURLcode outcome = curl_easy_perform(curl.get());
  if (std::exchange(transfer.line_is_open, false)) std::cerr << "\033[K" << std::flush;
  RETURN_IF_ERROR(transfer.written);
  if (outcome != CURLE_OK) {
    // A machine without a network, or without the certificates, should hear of that at once.
    constexpr CURLcode kLasting[] = {CURLE_UNSUPPORTED_PROTOCOL,     CURLE_URL_MALFORMAT,
                                     CURLE_COULDNT_RESOLVE_HOST,     CURLE_COULDNT_RESOLVE_PROXY,
                                     CURLE_PEER_FAILED_VERIFICATION, CURLE_SSL_CACERT_BADFILE};
    return Attempt{.failure = error[0] != 0 ? error.data() : curl_easy_strerror(outcome),
                   .may_pass = std::ranges::count(kLasting, outcome) == 0 || transfer.held > 0};
  }
  long& status = transfer.response.status;
  curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &status);
  // A range that starts at the end means that the file is whole.
  if (transfer.held > 0 && (status == 206 || status == 416)) status = 200;
  if (status != 408 && status != 429 && (status < 500 || status == 501)) return Attempt{};
  curl_off_t seconds = 0;
  curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &seconds);
  return Attempt{.failure = absl::StrCat("HTTP status ", status),
                 .asked_pause = std::chrono::seconds(std::min<curl_off_t>(seconds, 300))};
}

absl::StatusOr<HttpResponse> Perform(const HttpRequest& request, Transfer& transfer) {
  for (int failures = 0;; ++failures) {
    const auto size = [&] {
      return transfer.path.empty() ? 0 : lseek(transfer.file.get(), 0, SEEK_END);
    };
    transfer.held = size();
    ASSIGN_OR_RETURN(const Attempt attempt, Try(request, transfer));
    if (attempt.failure.empty()) return transfer.response;
    if (size() > transfer.held) failures = 0;
    const std::string message =
        absl::StrCat("cannot download ", request.url, ": ", attempt.failure);
    if (failures == request.retries || !attempt.may_pass) return absl::UnavailableError(message);
    const auto pause = std::max<std::chrono::milliseconds>(request.first_pause * (1 << failures),
                                                           attempt.asked_pause);
    std::cerr << absl::StrCat("note: ", message, "; trying again in ", pause.count() / 1e3, " s\n");
    std::this_thread::sleep_for(pause);
  }
}

}  // namespace

absl::StatusOr<HttpResponse> Head(const HttpRequest& request) {
  Transfer transfer;
  return Perform(request, transfer);
}

absl::StatusOr<HttpResponse> Download(const HttpRequest& request, const std::filesystem::path& path,
                                      const std::string& label) {
  ASSIGN_OR_RETURN(Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_APPEND));
  Transfer transfer{.path = path, .label = label, .file = std::move(file)};
  ASSIGN_OR_RETURN(HttpResponse response, Perform(request, transfer));
  RETURN_IF_ERROR(Sync(transfer.file, path));
  return response;
}

}  // namespace lockstep
