// Finds the files that were joined into one, as `cat` joins them and as radio streams are recorded.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>

#include "data/audio/source.h"

namespace lockstep {

struct AudioPart {
  int64_t start = 0;  // After any ID3 tags.
  int64_t size = 0;
  bool has_known_start = true;
  bool needs_ffmpeg = false;  // libsndfile would open it, and then misread it or print errors.
};

// Returns the first part, which is empty if there are only tags. Most files have no other. Fails if
// its container shows that it is cut short or damaged.
absl::StatusOr<AudioPart> FirstPart(const AudioBytes& bytes);

}  // namespace lockstep
