#include "trainer/run_folder.h"

#include <fcntl.h>
#include <glog/logging.h>
#include <sys/file.h>

#include <cerrno>
#include <thread>

#include "base/file.h"
#include "base/status.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr const char* kLockFile = ".lock";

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

absl::Status CheckNoModels(const fs::path& out) {
  for (const char* model : {"final", "best", "average"}) {
    if (!Exists(out / model)) continue;
    return BadInput((out / model).string(),
                    " is from an earlier run that has no checkpoint to resume; choose another "
                    "--out, or remove that folder");
  }
  return absl::OkStatus();
}

absl::Status KeepEarlier(const fs::path& path) {
  if (std::error_code error; fs::is_empty(path, error) || error) return absl::OkStatus();
  ASSIGN_OR_RETURN(const fs::path aside, SetAside(path, ".earlier"));
  LOG(WARNING) << path.string() << " is from an earlier start, and is now " << aside.string();
  return absl::OkStatus();
}

}  // namespace lockstep
