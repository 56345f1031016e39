// Copies of audio that can be read only once: the output of a command, and a pipe.
#pragma once

#include <absl/status/statusor.h>

#include <string>

#include "data/audio/source.h"

namespace lockstep {

// Runs a shell command, and keeps up to 1 GiB of its output in memory. The error is
// kDeadlineExceeded if it prints nothing for `timeout` seconds. Whatever the command has started
// is killed when this process ends, however that happens.
absl::StatusOr<AudioBytes> OutputOfCommand(const std::string& command, int timeout);

// Keeps up to 64 GiB in a temporary file without a name.
absl::StatusOr<AudioBytes> CopyOfPipe(const Descriptor& pipe);

}  // namespace lockstep
