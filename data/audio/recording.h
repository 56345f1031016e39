// A recording in any format, as the tracks of which it is made.
#pragma once

#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "data/audio/parts.h"
#include "data/audio/source.h"
#include "data/audio/track.h"

namespace lockstep {

// It holds no file open, never changes, and may be read by several threads.
class Recording {
 public:
  // Scans the source's bytes. The scan of a long recording that is not plain is remembered for as
  // long as the process lives, so that a segment of it costs no more than its own decoding.
  static absl::StatusOr<std::shared_ptr<const Recording>> Of(const AudioSource& source,
                                                             const AudioBytes& bytes);

  const AudioHeader& header() const { return header_; }

  // As Track::Read.
  absl::Status Read(const AudioBytes& bytes, int64_t start, int64_t count, SampleSink sink) const;

 private:
  struct Part {
    AudioPart place;
    AudioHeader header;
    std::shared_ptr<const Track> track;  // Null where libsndfile reads the part.
  };

  absl::Status FindParts(const AudioBytes& bytes, bool only_first);
  absl::Status ScanParts(const AudioBytes& bytes);
  absl::Status AddUpParts(const AudioBytes& bytes);

  AudioHeader header_;
  std::vector<Part> parts_;
};

}  // namespace lockstep
