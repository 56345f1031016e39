// Audio files, through libsndfile and soxr.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <vector>

#include "data/audio_source.h"

namespace lockstep {

inline constexpr int kAllChannels = -1;

struct AudioHeader {
  int sample_rate = 0;
  int channels = 0;
  int64_t samples = 0;  // Of one channel.
};

// A stretch of a recording. Positions count samples of one channel, at the recording's rate.
struct AudioClip {
  AudioSource source;
  int sample_rate = 0;
  int channel = kAllChannels;  // From 0, or their mean.
  int64_t start = 0;
  int64_t samples = 0;
  double speed = 1;  // At which the corpus plays it.

  static AudioClip Whole(AudioSource source, const AudioHeader& header) {
    return {
        .source = std::move(source), .sample_rate = header.sample_rate, .samples = header.samples};
  }

  double seconds() const { return static_cast<double>(samples) / (sample_rate * speed); }
};

// Also checks that the last sample is there.
absl::StatusOr<AudioHeader> ProbeAudio(const AudioSource& source);

// The number of samples that ReadAudio gives, known without reading.
int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed);

// With full scale at 1, played at `speed` times the clip's own and sampled at `sample_rate`.
absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate,
                                             double speed = 1);

}  // namespace lockstep
