#include "data/audio/streams.h"

#include <absl/base/no_destructor.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "base/machine.h"
#include "base/shell.h"
#include "base/status.h"

namespace lockstep {
namespace {

// A negative `timeout` is none.
absl::StatusOr<AudioBytes> Collect(const Descriptor& from, Descriptor to, int64_t max_bytes,
                                   int timeout) {
  AudioBytes bytes{std::make_shared<Descriptor>(std::move(to))};
  std::vector<char> buffer(1 << 16);
  for (;;) {
    pollfd waiting{.fd = from.get(), .events = POLLIN};
    if (TEMP_FAILURE_RETRY(poll(&waiting, 1, std::min(timeout, INT32_MAX / 1000) * 1000)) == 0) {
      return absl::DeadlineExceededError(
          absl::StrCat("has printed nothing for --timeout=", timeout, " seconds"));
    }
    const int64_t count = TEMP_FAILURE_RETRY(read(from.get(), buffer.data(), buffer.size()));
    if (count == 0) return bytes;
    if (count < 0) return absl::ErrnoToStatus(errno, "cannot be read");
    bytes.size += count;
    if (bytes.size > max_bytes)
      return BadInput("gives more than the limit of ", max_bytes, " bytes");
    RETURN_IF_ERROR(
        WriteAll(*bytes.file, "its temporary copy", {buffer.data(), static_cast<size_t>(count)}));
  }
}

}  // namespace

absl::StatusOr<AudioBytes> OutputOfCommand(const std::string& command, int timeout) {
  static const absl::NoDestructor<CommandGroup> group;
  ASSIGN_OR_RETURN(Shell shell, group->Start(command));
  shell.input = Descriptor();
  absl::StatusOr<AudioBytes> bytes = Collect(
      shell.output, Descriptor(memfd_create("audio", MFD_CLOEXEC)), int64_t{1} << 30, timeout);
  if (!bytes.ok()) kill(shell.process, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(shell.process, &status, 0));
  if (!bytes.ok() || status == 0) return bytes;
  return BadInput(DescribeExit(status));
}

absl::StatusOr<AudioBytes> CopyOfPipe(const Descriptor& pipe) {
  std::string path = Variable({"TMPDIR"}, "/tmp") + "/lockstep-XXXXXX";
  Descriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (copy.get() < 0) return absl::ErrnoToStatus(errno, "cannot make a temporary copy in TMPDIR");
  unlink(path.c_str());
  return Collect(pipe, std::move(copy), int64_t{64} << 30, /*timeout=*/-1);
}

}  // namespace lockstep
