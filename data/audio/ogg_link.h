// An Ogg file is a chain of links, each of which could be a file of its own.
#pragma once

#include <absl/status/statusor.h>

#include "data/audio/source.h"

namespace lockstep {

struct OggLink {
  int64_t size = 0;
  // It is not one Opus or Vorbis stream whose pages' times follow from their packets. That comes of
  // a conversion from WebM, or of a cut without decoding, and libsndfile then stops or misreads.
  bool has_irregular_times = false;
};

// Checks each page's checksum.
absl::StatusOr<OggLink> FirstOggLink(const AudioBytes& bytes);

}  // namespace lockstep
