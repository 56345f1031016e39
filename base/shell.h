// Users' shell commands.
#pragma once

#include <absl/status/statusor.h>
#include <sys/types.h>

#include <string>

#include "base/file.h"

namespace lockstep {

// A running command. Its standard error is ours.
struct Shell {
  pid_t process;
  Descriptor input;   // It writes to the command's standard input.
  Descriptor output;  // It reads from the command's standard output.
  // While this end is open too, writing to a command that has ended raises no SIGPIPE.
  Descriptor other_end_of_input;
};

// Ctrl-C does not reach the command, so a run that is paused can finish its step. Whatever the
// command has started is killed when this process ends, however that happens. The caller waits for
// the command's process.
absl::StatusOr<Shell> StartCommand(const std::string& command);

// Returns text such as "failed with exit code 1", for a status from waitpid.
std::string DescribeExit(int status);

}  // namespace lockstep
