#include "trainer/run_folder.h"

#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <glog/logging.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "base/file.h"
#include "base/status.h"
#include "trainer/reporters/pages/html.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".lock";

// Lockstep's own flagfile has every flag, also those that hardly a user sets, and nothing else.
bool ListsAllFlags(std::string_view flagfile) {
  const std::vector<std::string_view> lines = absl::StrSplit(flagfile, '\n', absl::SkipEmpty());
  const auto is_ours = [](std::string_view line) {
    return line.starts_with("--") || line.starts_with(kCommitComment);
  };
  return std::ranges::all_of(lines, is_ours) &&
         absl::StrContains(flagfile, "\n--replica_check_every=") &&
         absl::StrContains(flagfile, "\n--dry_run=");
}

}  // namespace

absl::StatusOr<std::unique_ptr<FolderClaim>> FolderClaim::Take(const fs::path& out) {
  auto claim = std::make_unique<FolderClaim>(out);
  const bool is_new = !Exists(out);
  RETURN_IF_ERROR(MakeFolder(out));
  ASSIGN_OR_RETURN(claim->lock_, OpenFile(out / kLockFile, O_WRONLY | O_CREAT));
  // The ranks of a run that was just killed take a moment to go.
  for (int tries = 40; flock(claim->lock_.get(), LOCK_EX | LOCK_NB) != 0;) {
    if (errno != EWOULDBLOCK) {
      PLOG(WARNING) << "nothing keeps a second run out of " << out.string()
                    << ", which cannot be locked";
      break;
    }
    if (--tries == 0)
      return BadInput("another run is writing to ", out.string(), "; choose another --out");
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  claim->is_new_ = is_new;
  return claim;
}

FolderClaim::~FolderClaim() {
  std::error_code ignored;
  if (!is_new_ || std::distance(fs::directory_iterator(out_, ignored), {}) != 1) return;
  fs::remove(out_ / kLockFile, ignored);
  fs::remove(out_, ignored);
}

absl::Status FolderClaim::Check() const {
  struct stat ours{};
  struct stat present{};
  if (fstat(lock_.get(), &ours) == 0 && stat((out_ / kLockFile).c_str(), &present) == 0 &&
      ours.st_dev == present.st_dev && ours.st_ino == present.st_ino) {
    return absl::OkStatus();
  }
  return absl::AbortedError(absl::StrCat(
      out_.string(), " or its ", kLockFile,
      " was removed or moved, and another run may be there now; this run stops without writing"));
}

bool HoldsRun(const fs::path& out) {
  return ListsAllFlags(ReadFile(out / "flags.txt").value_or(""));
}

absl::Status CheckNoModels(const fs::path& out) {
  for (const char* model : {"final", "best", "average"}) {
    if (!Exists(out / model)) continue;
    return BadInput((out / model).string(),
                    " is from an earlier run that has no checkpoint to resume; choose another "
                    "--out, or remove that folder");
  }
  return absl::OkStatus();
}

absl::Status WriteFlags(const fs::path& out, std::string_view flags) {
  constexpr std::string_view kReason = "was not written by Lockstep";
  const std::string page = ReadFile(out / "report.html").value_or("");
  if (!IsOwnPage(page)) RETURN_IF_ERROR(KeepEarlier(out / "report.html", kReason));
  const std::string earlier = ReadFile(out / "flags.txt").value_or("");
  if (earlier != flags && !ListsAllFlags(earlier))
    RETURN_IF_ERROR(KeepEarlier(out / "flags.txt", kReason));
  return WriteFile(out / "flags.txt", flags);
}

}  // namespace lockstep
