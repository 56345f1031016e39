// Where the bytes of a recording are.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <memory>
#include <string>

#include "base/file.h"

namespace lockstep {

inline constexpr int kAllChannels = -1;
inline constexpr int kDefaultCommandTimeout = 600;

// A file, a part of one such as a member of a tar archive, or what a shell command prints.
struct AudioSource {
  std::string path;  // Or the command.
  int64_t offset = 0;
  int64_t bytes = -1;  // -1: as far as the recording goes.
  bool is_command = false;
  int command_timeout = kDefaultCommandTimeout;  // For how many seconds it may print nothing.

  // Returns a name for messages, with control characters escaped.
  std::string Name() const;
  // The result changes when the file does. If a command names a file, it also changes when that
  // file does.
  uint64_t Fingerprint() const;
  // Says whether other recordings may follow this one, as they do in a Kaldi archive.
  bool is_open_ended() const { return offset > 0 && bytes < 0; }
};

// A range of an open file.
struct AudioBytes {
  std::shared_ptr<const Descriptor> file;
  int64_t offset = 0;
  int64_t size = 0;

  // Returns how many it has read: fewer at the end, and after an error.
  int64_t Read(int64_t position, char* to, int64_t count) const;
  // Returns exactly `count` bytes, with zeros for those past the end.
  std::string Peek(int64_t position, int64_t count) const;
  // An unsigned number of up to 8 bytes.
  uint64_t Number(int64_t position, int count, bool big_endian) const;
  // Cut to what there is.
  AudioBytes Range(int64_t position, int64_t count = INT64_MAX) const;
};

// Runs a command, unless it is the one that this thread ran last and `afresh` is false.
absl::StatusOr<AudioBytes> OpenAudioBytes(const AudioSource& source, bool afresh = false);

// If `path` is a pipe, or "-" for standard input, copies its bytes to a temporary file without a
// name. From then on OpenAudioBytes gives that copy, also in forked processes. Call it before
// other threads start.
absl::Status KeepIfPiped(const std::string& path);

}  // namespace lockstep
