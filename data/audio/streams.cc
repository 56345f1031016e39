#include "data/audio/streams.h"

#include <absl/base/no_destructor.h>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <vector>

#include "base/machine.h"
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

struct Shell {
  pid_t process;
  Descriptor pipe;  // Our end.
};

// Starts `command` in the process group `group`, or with 0 in a new one. Of its standard input and
// output, `piped` is a pipe and the other is /dev/null.
absl::StatusOr<Shell> StartShell(std::string command, pid_t group, int piped) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  const Descriptor theirs(ends[piped]);
  Shell shell{.pipe = Descriptor(ends[1 - piped])};
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, theirs.get(), piped);
  posix_spawn_file_actions_addopen(&files, 1 - piped, "/dev/null", O_RDWR, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  std::string program = "/bin/sh";
  std::string option = "-c";
  char* arguments[] = {program.data(), option.data(), command.data(), nullptr};
  const int error =
      posix_spawn(&shell.process, program.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a shell");
  return shell;
}

// Commands run in a process group apart from ours, so that the Ctrl-C which pauses a run leaves its
// batch whole. The group's leader waits for our end of its pipe to close, and then kills the group.
absl::StatusOr<pid_t> CommandGroup() {
  static const absl::NoDestructor<absl::StatusOr<Shell>> leader(StartShell(
      "trap '' HUP INT TERM USR1; exec 2>/dev/null; read _; kill -s KILL 0", 0, STDIN_FILENO));
  RETURN_IF_ERROR(leader->status());
  return (*leader)->process;
}

}  // namespace

absl::StatusOr<AudioBytes> OutputOfCommand(const std::string& command, int timeout) {
  ASSIGN_OR_RETURN(const pid_t group, CommandGroup());
  ASSIGN_OR_RETURN(const Shell shell, StartShell(command, group, STDOUT_FILENO));
  absl::StatusOr<AudioBytes> bytes = Collect(
      shell.pipe, Descriptor(memfd_create("audio", MFD_CLOEXEC)), int64_t{1} << 30, timeout);
  if (!bytes.ok()) kill(shell.process, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(shell.process, &status, 0));
  if (!bytes.ok() || status == 0) return bytes;
  return WIFEXITED(status) ? BadInput("failed with exit code ", WEXITSTATUS(status))
                           : BadInput("was ended by signal ", WTERMSIG(status));
}

absl::StatusOr<AudioBytes> CopyOfPipe(const Descriptor& pipe) {
  std::string path = Variable({"TMPDIR"}, "/tmp") + "/lockstep-XXXXXX";
  Descriptor copy(mkostemp(path.data(), O_CLOEXEC));
  if (copy.get() < 0) return absl::ErrnoToStatus(errno, "cannot make a temporary copy in TMPDIR");
  unlink(path.c_str());
  return Collect(pipe, std::move(copy), int64_t{64} << 30, /*timeout=*/-1);
}

}  // namespace lockstep
