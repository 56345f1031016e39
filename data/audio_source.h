// Where the bytes of a recording are.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/file.h"

namespace lockstep {

inline constexpr int64_t kMaxCommandOutputBytes = int64_t{1} << 30;

// A file, a part of one such as a member of a tar archive, or what a shell command prints.
struct AudioSource {
  std::string path;  // Or the command.
  int64_t offset = 0;
  int64_t bytes = -1;  // -1: to the file's end.
  bool is_command = false;

  // For messages.
  std::string Name() const;
  // Changes when the file does, or a file that is a word of the command.
  uint64_t Fingerprint() const;
};

struct AudioBytes {
  std::shared_ptr<const Descriptor> file;
  int64_t offset = 0;
  int64_t size = 0;

  // Returns how many it has read: fewer at the end, and after an error.
  int64_t Read(int64_t position, char* to, int64_t count) const;
};

// Runs a command, unless it is the one that this thread ran last.
absl::StatusOr<AudioBytes> OpenAudioBytes(const AudioSource& source);

}  // namespace lockstep
