// What the two decoders, libsndfile and FFmpeg, have in common.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

namespace lockstep {

struct AudioHeader {
  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;    // Of one channel.
  bool is_plain = false;  // libsndfile reads the file as it is, so a read needs no scan.
};

// A track's bytes. `read` returns how many it has read. It may be kept, and keeps its file open.
struct TrackBytes {
  int64_t size = 0;
  std::function<int64_t(int64_t position, char* to, int64_t count)> read;
};

// Gets the next samples, with full scale at 1 and the channels interleaved.
using SampleSink = absl::FunctionRef<void(std::span<const float> samples, int channels)>;

// One encoded stream of audio, as a scan has found it. It holds no file open, never changes, and
// may be read by several threads.
class Track {
 public:
  virtual ~Track() = default;

  virtual const AudioHeader& header() const = 0;

  // Decodes `count` samples of each channel from `start`, which lie within the track. They depend
  // on the arguments alone, never on earlier reads. The time does not grow with `start`.
  virtual absl::Status Read(const TrackBytes& bytes, int64_t start, int64_t count,
                            SampleSink sink) const = 0;
};

using TrackOr = absl::StatusOr<std::shared_ptr<const Track>>;

// FFmpeg's module exports a pointer to such a function, as kLockstepScanWithFfmpeg.
using ScanTrack = TrackOr (*)(const TrackBytes& bytes);

}  // namespace lockstep
