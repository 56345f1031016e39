// Remembers the audio headers of a corpus, so that a later start opens no file and runs no command.
#pragma once

#include <filesystem>
#include <string_view>
#include <unordered_map>

#include "data/audio/audio.h"

namespace lockstep {

// It only saves time: a file that is absent, damaged or cannot be written is no error.
class HeaderCache {
 public:
  // `name` tells the corpus from others. With an empty `folder`, nothing is stored.
  HeaderCache(const std::filesystem::path& folder, std::string_view name);

  absl::StatusOr<AudioHeader> Probe(const AudioSource& source);

  // Stores the headers that were asked for, if enough of them were new.
  void Save() const;

 private:
  struct Entry {
    AudioHeader header;
    bool asked_for = false;
  };

  std::filesystem::path path_;
  std::unordered_map<uint64_t, Entry> entries_;  // By the source's fingerprint.
  int64_t probed_ = 0;
};

}  // namespace lockstep
