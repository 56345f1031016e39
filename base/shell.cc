#include "base/shell.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

#include "base/status.h"

namespace lockstep {
namespace {

// Returns the end for reading, and then the end for writing.
absl::StatusOr<std::pair<Descriptor, Descriptor>> MakePipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return absl::ErrnoToStatus(errno, "cannot make a pipe");
  return std::pair(Descriptor(ends[0]), Descriptor(ends[1]));
}

// Starts `command` in the process group `group`, or with 0 in a new one.
absl::StatusOr<Shell> StartShell(std::string command, pid_t group) {
  ASSIGN_OR_RETURN(auto input, MakePipe());
  ASSIGN_OR_RETURN(auto output, MakePipe());
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, input.first.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&files, output.second.get(), STDOUT_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  posix_spawnattr_setpgroup(&attributes, group);
  std::string program = "/bin/sh";
  std::string option = "-c";
  char* arguments[] = {program.data(), option.data(), command.data(), nullptr};
  pid_t process = 0;
  const int error = posix_spawn(&process, program.c_str(), &files, &attributes, arguments, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return absl::ErrnoToStatus(error, "cannot start a shell");
  return Shell{process, std::move(input.second), std::move(output.first), std::move(input.first)};
}

}  // namespace

// The group's leader waits for our end of its pipe to close, and then kills the group.
CommandGroup::CommandGroup()
    : leader_(
          StartShell("trap '' HUP INT TERM USR1; exec 2>/dev/null; read _; kill -s KILL 0", 0)) {}

CommandGroup::~CommandGroup() {
  if (!leader_.ok()) return;
  kill(-leader_->process, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(leader_->process, nullptr, 0));
}

absl::StatusOr<Shell> CommandGroup::Start(const std::string& command) const {
  RETURN_IF_ERROR(leader_.status());
  return StartShell(command, leader_->process);
}

std::string DescribeExit(int status) {
  if (status == 0) return "exited";
  return WIFEXITED(status) ? absl::StrCat("failed with exit code ", WEXITSTATUS(status))
                           : absl::StrCat("was ended by signal ", WTERMSIG(status));
}

}  // namespace lockstep
