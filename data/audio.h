// Audio files, through libsndfile and soxr.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <string>
#include <vector>

namespace lockstep {

// A stretch of a file. Positions count samples of one channel, at the file's rate.
struct AudioClip {
  std::string path;
  int sample_rate = 0;
  int64_t start = 0;
  int64_t samples = 0;

  double seconds() const { return static_cast<double>(samples) / sample_rate; }
};

// The whole file, by its header. Checks that its last sample is there.
absl::StatusOr<AudioClip> ProbeAudio(const std::string& path);

// The number of samples that ReadAudio gives, known without reading.
int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed);

// The mean of the channels, with full scale at 1, played at `speed` and sampled at `sample_rate`.
absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate,
                                             double speed = 1);

}  // namespace lockstep
