#include "models/hub.h"

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <fcntl.h>
#include <openssl/evp.h>
#include <sys/file.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <memory>

#include "base/file.h"
#include "base/machine.h"
#include "base/status.h"
#include "base/text.h"
#include "models/download.h"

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

// The hub names a large file by its SHA-256, and a small one as git does.
absl::StatusOr<std::string> BlobName(const fs::path& path, bool as_git) {
  const std::unique_ptr<EVP_MD_CTX, void (*)(EVP_MD_CTX*)> hash(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  EVP_DigestInit(hash.get(), as_git ? EVP_sha1() : EVP_sha256());
  const std::string header = absl::StrCat("blob ", fs::file_size(path));
  if (as_git) EVP_DigestUpdate(hash.get(), header.c_str(), header.size() + 1);
  RETURN_IF_ERROR(ForEachPiece(path, [&](std::string_view piece) {
    EVP_DigestUpdate(hash.get(), piece.data(), piece.size());
    return absl::OkStatus();
  }));
  std::string bytes(EVP_MAX_MD_SIZE, 0);
  unsigned size = 0;
  EVP_DigestFinal(hash.get(), reinterpret_cast<unsigned char*>(bytes.data()), &size);
  return absl::BytesToHexString(bytes.substr(0, size));
}

absl::Status CheckStatus(const std::string& url, const HttpResponse& response) {
  if (response.status == 200) return absl::OkStatus();
  const bool refused = response.status == 401 || response.status == 403;
  return BadInput(url, " gave HTTP status ", response.status,
                  refused ? ": there is no such model, or it needs a valid HF_TOKEN" : "");
}

}  // namespace

HubOptions HubOptions::FromEnvironment() {
  const auto path = [](const std::string& text) {
    return text.starts_with("~/") ? Variable({"HOME"}) + text.substr(1) : text;
  };
  const std::string home =
      path(Variable({"HF_HOME"}, Variable({"XDG_CACHE_HOME"}, "~/.cache") + "/huggingface"));
  const std::string offline =
      absl::AsciiStrToLower(Variable({"HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE"}));
  return {.endpoint =
              std::string(absl::StripSuffix(Variable({"HF_ENDPOINT"}, HubOptions().endpoint), "/")),
          .cache = path(Variable({"HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"}, home + "/hub")),
          .token = std::string(absl::StripAsciiWhitespace(Variable(
              {"HF_TOKEN"}, FirstLine(path(Variable({"HF_TOKEN_PATH"}, home + "/token")))))),
          .offline = offline == "1" || offline == "true" || offline == "yes" || offline == "on"};
}

bool IsHubName(std::string_view name) {
  const std::vector<std::string_view> halves = absl::StrSplit(name, absl::MaxSplits('@', 1));
  const std::vector<std::string_view> parts = absl::StrSplit(halves[0], absl::MaxSplits('/', 1));
  return std::ranges::all_of(parts, IsPlainName) && (halves.size() == 1 || IsPlainName(halves[1]));
}

absl::StatusOr<HubModel> HubModel::Open(std::string_view name, HubOptions options) {
  if (!IsHubName(name)) return BadInput(Quoted(name), " is not the name of a model on the hub");
  HubModel model;
  model.options_ = std::move(options);
  std::tie(model.repository_, model.revision_) =
      std::pair<std::string, std::string>(absl::StrSplit(name, '@'));
  if (model.revision_.empty()) model.revision_ = "main";
  model.root_ =
      model.options_.cache / ("models--" + absl::StrReplaceAll(model.repository_, {{"/", "--"}}));
  for (const std::string& commit :
       {FirstLine(model.root_ / "refs" / model.revision_), model.revision_}) {
    if (IsHash(commit, kSha1Digits)) model.commit_ = commit;
  }
  ASSIGN_OR_RETURN(const bool found, model.Fetch("config.json"));
  if (found) return model;
  return absl::NotFoundError(
      model.options_.offline
          ? absl::StrCat("it is not in ", model.options_.cache.string(), ", and offline mode is on")
          : absl::StrCat(model.options_.endpoint, " has no such model with a config.json"));
}

absl::StatusOr<bool> HubModel::Fetch(const std::string& file) {
  if (!IsPlainName(file))
    return BadInput(repository_, " names a file ", Quoted(file), " outside its folder");
  const auto is_settled = [&] {
    return !commit_.empty() &&
           (Exists(folder() / file) || Exists(root_ / ".no_exist" / commit_ / file));
  };
  if (!is_settled() && !options_.offline) {
    // Ranks that another launcher started may all be here at once.
    const fs::path locks = options_.cache / ".locks";
    RETURN_IF_ERROR(MakeFolder(locks));
    ASSIGN_OR_RETURN(const Descriptor lock,
                     OpenFile(locks / (root_.filename() += ".lock"), O_WRONLY | O_CREAT));
    flock(lock.get(), LOCK_EX);
    if (!is_settled()) return FetchAlone(file);
  }
  return is_settled() && Exists(folder() / file);
}

absl::StatusOr<bool> HubModel::FetchAlone(const std::string& file) {
  const std::string url = absl::StrCat(options_.endpoint, "/", repository_, "/resolve/",
                                       commit_.empty() ? revision_ : commit_, "/", file);
  absl::StatusOr<HttpResponse> response = Head(url, options_.token);
  if (absl::IsUnavailable(response.status())) {
    return absl::UnavailableError(
        absl::StrCat(response.status().message(), ". HF_HUB_OFFLINE=1 uses the cache alone."));
  }
  RETURN_IF_ERROR(response.status());
  auto& headers = response->headers;
  // A large file is described by a redirect, whose target need not answer a HEAD request.
  const bool is_linked = headers.contains("x-linked-etag");
  if (response->status == 404 && !is_linked) {
    // Only an answer that names the commit holds for ever.
    if (commit_.empty() || headers["x-repo-commit"] != commit_) return false;
    RETURN_IF_ERROR(MakeFolder(root_ / ".no_exist" / commit_));
    RETURN_IF_ERROR(WriteFile(root_ / ".no_exist" / commit_ / file, ""));
    return false;
  }
  if (!is_linked) RETURN_IF_ERROR(CheckStatus(url, *response));
  const bool is_first = commit_.empty();
  if (is_first) commit_ = headers["x-repo-commit"];
  if (!IsHash(commit_, kSha1Digits))
    return BadInput(url, " names no commit; is HF_ENDPOINT a hub?");
  const std::string etag =
      absl::StrReplaceAll(headers[is_linked ? "x-linked-etag" : "etag"], {{"W/", ""}, {"\"", ""}});
  ASSIGN_OR_RETURN(const std::string blob, FetchBlob(url, etag, file));
  RETURN_IF_ERROR(MakeFolder(folder()));
  std::error_code error;
  fs::remove(folder() / file, error);  // A link whose blob was deleted.
  fs::create_symlink("../../blobs/" + blob, folder() / file, error);
  if (error) return absl::ErrnoToStatus(error.value(), "cannot add to " + folder().string());
  if (is_first) {
    RETURN_IF_ERROR(MakeFolder(root_ / "refs"));
    RETURN_IF_ERROR(WriteFile(root_ / "refs" / revision_, commit_));
    std::cerr << absl::StrCat("Downloading ", repository_, " into ", folder().string(), "\n");
  }
  return true;
}

absl::StatusOr<std::string> HubModel::FetchBlob(const std::string& url, const std::string& etag,
                                                const std::string& label) const {
  const fs::path blobs = root_ / "blobs";
  const bool is_checksum = IsHash(etag, kSha1Digits) || IsHash(etag, kSha256Digits);
  if (is_checksum && Exists(blobs / etag)) return etag;
  RETURN_IF_ERROR(MakeFolder(blobs));
  const fs::path download = blobs / "lockstep.incomplete";
  std::error_code error;
  const absl::Cleanup remove = [&] { fs::remove(download, error); };
  ASSIGN_OR_RETURN(const HttpResponse response, Download(url, options_.token, download, label));
  RETURN_IF_ERROR(CheckStatus(url, response));
  ASSIGN_OR_RETURN(std::string blob, BlobName(download, /*as_git=*/IsHash(etag, kSha1Digits)));
  if (is_checksum && blob != etag) {
    return absl::DataLossError(
        absl::StrCat(url, " came with the checksum ", blob, ", and the hub states ", etag));
  }
  RETURN_IF_ERROR(Rename(download, blobs / blob));
  return blob;
}

}  // namespace lockstep
