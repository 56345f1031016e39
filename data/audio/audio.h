// Clips of recordings in any format, at any rate and speed.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <string_view>
#include <vector>

#include "data/audio/source.h"
#include "data/audio/track.h"

namespace lockstep {

// A stretch of a recording. Positions count samples of one channel, at the recording's rate.
struct AudioClip {
  AudioSource source;
  int sample_rate = 0;
  int channel = kAllChannels;  // Channels count from 0. kAllChannels is their mean.
  int64_t start = 0;
  int64_t samples = 0;
  double speed = 1;       // The corpus plays the clip at this speed.
  bool is_plain = false;  // It is copied from the recording's header.

  static AudioClip Whole(AudioSource source, const AudioHeader& header) {
    return {.source = std::move(source),
            .sample_rate = header.sample_rate,
            .samples = header.samples,
            .is_plain = header.is_plain};
  }

  double seconds() const { return static_cast<double>(samples) / (sample_rate * speed); }
};

// Reads the header, and checks that the recording is not cut short.
absl::StatusOr<AudioHeader> ProbeAudio(const AudioSource& source);

// Returns the number of samples that ReadAudio will give, without reading.
int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed);

// Hears why a clip that can be read is likely not what its user means.
using AudioDoubt = absl::FunctionRef<void(const AudioClip& clip, std::string_view cause)>;

// Prints a warning for each of the first ten recordings that a process has doubts about.
void WarnOfAudio(const AudioClip& clip, std::string_view cause);

// Returns the clip's samples at `sample_rate`, with full scale at 1, played at `speed` times the
// clip's own speed. The result depends on the arguments alone. A damaged file is kInvalidArgument.
// Other errors may be temporary.
absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate,
                                             double speed = 1, AudioDoubt doubt = WarnOfAudio);

}  // namespace lockstep
