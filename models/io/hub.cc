#include "models/io/hub.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <memory>

#include "base/file.h"
#include "base/machine.h"
#include "base/status.h"
#include "base/text/text.h"
#include "models/io/checksum.h"
#include "models/io/download.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr size_t kSha1Digits = 40;
constexpr size_t kSha256Digits = 64;

std::string FirstLine(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return std::string(absl::StripAsciiWhitespace(line));
}

// Safe as a part of a path and of a URL.
bool IsPlainName(std::string_view name) {
  return !name.empty() && name[0] != '.' && std::ranges::all_of(name, [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("._-", c);
  });
}

bool IsHash(std::string_view text, size_t digits) {
  return text.size() == digits && std::ranges::all_of(text, absl::ascii_isxdigit);
}

absl::Status CheckStatus(const std::string& url, const HttpResponse& response) {
  if (response.status == 200) return absl::OkStatus();
  const bool refused = response.status == 401 || response.status == 403;
  return BadInput(url, " gave HTTP status ", response.status,
                  refused ? ": there is no such model, or it needs a valid HF_TOKEN" : "");
}

absl::Status WithOfflineAdvice(const absl::Status& status) {
  if (!absl::IsUnavailable(status)) return status;
  return absl::UnavailableError(
      absl::StrCat(status.message(), ". HF_HUB_OFFLINE=1 uses the cache alone."));
}

// Ranks that another launcher started may all want a model at once.
absl::StatusOr<Descriptor> LockModel(const fs::path& cache, const fs::path& root) {
  RETURN_IF_ERROR(MakeFolder(cache / ".locks"));
  ASSIGN_OR_RETURN(Descriptor lock,
                   OpenFile(cache / ".locks" / (root.filename() += ".lock"), O_WRONLY | O_CREAT));
  flock(lock.get(), LOCK_EX);
  return lock;
}

}  // namespace

HubOptions HubOptions::FromEnvironment() {
  const auto path = [](std::initializer_list<const char*> names, const std::string& otherwise) {
    return WithHomeExpanded(Variable(names, otherwise));
  };
  const auto is_on = [](std::initializer_list<const char*> names) {
    const std::string value = absl::AsciiStrToLower(Variable(names));
    return value == "1" || value == "true" || value == "yes" || value == "on";
  };
  const std::string home =
      path({"HF_HOME"}, Variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface");
  const std::string token = Variable({"HF_TOKEN", "HUGGING_FACE_HUB_TOKEN"},
                                     FirstLine(path({"HF_TOKEN_PATH"}, home + "/token")));
  return {.endpoint =
              std::string(absl::StripSuffix(Variable({"HF_ENDPOINT"}, HubOptions().endpoint), "/")),
          .cache = path({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub"),
          .token = is_on({"HF_HUB_DISABLE_IMPLICIT_TOKEN"})
                       ? ""
                       : std::string(absl::StripAsciiWhitespace(token)),
          .offline = is_on({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"})};
}

bool IsHubName(std::string_view name) {
  const std::vector<std::string_view> halves = absl::StrSplit(name, absl::MaxSplits('@', 1));
  std::vector<std::string_view> parts = absl::StrSplit(halves[0], absl::MaxSplits('/', 1));
  if (halves.size() == 2) {
    for (const std::string_view part : absl::StrSplit(halves[1], '/')) parts.push_back(part);
  }
  return std::ranges::all_of(parts, IsPlainName);
}

absl::StatusOr<HubModel> HubModel::Open(std::string_view name, HubOptions options, bool ask_hub) {
  if (!IsHubName(name)) return BadInput(Quoted(name), " is not the name of a model on the hub");
  HubModel model;
  model.options_ = std::move(options);
  std::tie(model.repository_, model.revision_) =
      std::pair<std::string, std::string>(absl::StrSplit(name, '@'));
  ask_hub = (ask_hub || !model.revision_.empty()) && !IsHash(model.revision_, kSha1Digits);
  if (model.revision_.empty()) model.revision_ = "main";
  model.root_ =
      model.options_.cache / ("models--" + absl::StrReplaceAll(model.repository_, {{"/", "--"}}));
  for (const std::string& commit :
       {FirstLine(model.root_ / "refs" / model.revision_), model.revision_}) {
    if (IsHash(commit, kSha1Digits)) model.commit_ = commit;
  }
  if (!model.options_.offline && (ask_hub || model.commit_.empty()))
    RETURN_IF_ERROR(model.AskForCommit());
  ASSIGN_OR_RETURN(const bool found, model.commit_.empty() ? false : model.Fetch("config.json"));
  if (found) return model;
  return absl::NotFoundError(
      model.options_.offline
          ? absl::StrCat("it is not in ", model.options_.cache.string(), ", and offline mode is on")
          : absl::StrCat(model.options_.endpoint, " has no such model with a config.json"));
}

HttpRequest HubModel::RequestFor(const std::string& file) const {
  constexpr int kRetries = 6;
  const std::string revision =
      commit_.empty() ? absl::StrReplaceAll(revision_, {{"/", "%2F"}}) : commit_;
  return {
      .url = absl::StrCat(options_.endpoint, "/", repository_, "/resolve/", revision, "/", file),
      .token = options_.token,
      .retries = can_do_without_hub_ ? 1 : kRetries,
      .first_pause = options_.first_pause};
}

absl::Status HubModel::AskForCommit() {
  has_asked_hub_ = true;
  const std::string cached = commit_;
  absl::Status status = FetchLatestConfig();
  if (cached.empty())
    return status.ok() && !commit_.empty() ? Remember() : WithOfflineAdvice(status);
  if (status.ok() && !commit_.empty()) return status;
  std::cerr << absl::StrCat("warning: using the cached commit of ", repository_, ": ",
                            status.ok() ? "the hub does not have the model" : status.message(),
                            "\n");
  commit_ = cached;
  return absl::OkStatus();
}

absl::Status HubModel::FetchLatestConfig() {
  const std::string cached = std::exchange(commit_, "");
  HttpRequest request = RequestFor("config.json");
  if (!cached.empty()) request.retries = 2;
  ASSIGN_OR_RETURN(HttpResponse response, Head(request));
  if (response.status == 404) return absl::OkStatus();
  RETURN_IF_ERROR(CheckStatus(request.url, response));
  commit_ = response.headers["x-repo-commit"];
  if (!IsHash(commit_, kSha1Digits))
    return BadInput(request.url, " names no commit; is HF_ENDPOINT a hub?");
  if (!Exists(folder()))
    std::cerr << absl::StrCat("Downloading ", repository_, " into ", folder().string(), "\n");
  return Fetch("config.json").status();
}

absl::Status HubModel::Remember() const {
  const fs::path reference = root_ / "refs" / revision_;
  if (revision_ == commit_ || FirstLine(reference) == commit_) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Descriptor lock, LockModel(options_.cache, root_));
  RETURN_IF_ERROR(MakeFolder(reference.parent_path()));
  return WriteFile(reference, commit_);
}

absl::StatusOr<bool> HubModel::Fetch(const std::string& file) {
  if (!IsPlainName(file))
    return BadInput(repository_, " names a file ", Quoted(file), " outside its folder");
  const auto is_settled = [&] {
    return Exists(folder() / file) || Exists(root_ / ".no_exist" / commit_ / file);
  };
  if (is_settled() || options_.offline) return Exists(folder() / file);
  // Without the lock the cache cannot be written, but the hub may still say that there is no such
  // file.
  const absl::StatusOr<Descriptor> lock = LockModel(options_.cache, root_);
  absl::StatusOr<bool> found = is_settled() ? Exists(folder() / file) : FetchAlone(file);
  if (found.ok() || !can_do_without_hub_ || absl::IsDataLoss(found.status())) return found;
  std::cerr << absl::StrCat("warning: using ", repository_,
                            " as the cache has it, which is without ", file, ": ",
                            found.status().message(), "\n");
  options_.offline = absl::IsUnavailable(found.status());
  return false;
}

absl::StatusOr<bool> HubModel::FetchAlone(const std::string& file) {
  const HttpRequest request = RequestFor(file);
  absl::StatusOr<HttpResponse> response = Head(request);
  RETURN_IF_ERROR(response.status());
  auto& headers = response->headers;
  // A large file is described by a redirect, whose target need not answer a HEAD request.
  const bool is_linked = headers.contains("x-linked-etag");
  if (response->status == 404 && !is_linked) {
    // Only an answer that names the commit holds for ever. Noting it only saves time.
    if (headers["x-repo-commit"] == commit_ && MakeFolder(root_ / ".no_exist" / commit_).ok())
      WriteFile(root_ / ".no_exist" / commit_ / file, "").IgnoreError();
    return false;
  }
  if (!is_linked) RETURN_IF_ERROR(CheckStatus(request.url, *response));
  const std::string etag =
      absl::StrReplaceAll(headers[is_linked ? "x-linked-etag" : "etag"], {{"W/", ""}, {"\"", ""}});
  ASSIGN_OR_RETURN(const std::string blob, FetchBlob(file, etag));
  RETURN_IF_ERROR(MakeFolder(folder()));
  std::error_code error;
  fs::remove(folder() / file, error);  // A link whose blob was deleted.
  fs::create_symlink("../../blobs/" + blob, folder() / file, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot add to " + folder().string());
  return true;
}

absl::StatusOr<std::string> HubModel::FetchBlob(const std::string& file,
                                                const std::string& etag) const {
  const fs::path blobs = root_ / "blobs";
  const bool is_checksum = IsHash(etag, kSha1Digits) || IsHash(etag, kSha256Digits);
  if (is_checksum && Exists(blobs / etag)) return etag;
  RETURN_IF_ERROR(MakeFolder(blobs));
  // A commit's file never changes, so a later start can go on with what an earlier one left.
  const fs::path download = blobs / absl::StrCat("lockstep-", commit_, "-", file, ".incomplete");
  const HttpRequest request = RequestFor(file);
  ASSIGN_OR_RETURN(const HttpResponse response, Download(request, download, file));
  RETURN_IF_ERROR(CheckStatus(request.url, response));
  // The hub names a large file by its SHA-256, and a small one as git does.
  ASSIGN_OR_RETURN(std::string blob,
                   IsHash(etag, kSha1Digits) ? GitHashOfFile(download) : Sha256OfFile(download));
  if (is_checksum && blob != etag) {
    std::error_code ignored;
    fs::remove(download, ignored);
    return absl::DataLossError(
        absl::StrCat(request.url, " came with the checksum ", blob, ", and the hub states ", etag));
  }
  RETURN_IF_ERROR(Rename(download, blobs / blob));
  return blob;
}

}  // namespace lockstep
