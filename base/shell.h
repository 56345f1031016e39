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

// Commands in a process group apart from ours. Ctrl-C does not reach them, so a run that is paused
// can finish its step. All that they have started is killed when this object or this process ends,
// however that happens.
class CommandGroup {
 public:
  CommandGroup();
  CommandGroup(const CommandGroup&) = delete;
  CommandGroup& operator=(const CommandGroup&) = delete;
  ~CommandGroup();

  // Any thread may call it. The caller waits for the command's process.
  absl::StatusOr<Shell> Start(const std::string& command) const;

 private:
  absl::StatusOr<Shell> leader_;
};

// Returns text such as "failed with exit code 1", for a status from waitpid.
std::string DescribeExit(int status);

}  // namespace lockstep
