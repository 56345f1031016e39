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
  int channel = kAllChannels;  // From 0, or their mean.
  int64_t start = 0;
  int64_t samples = 0;
  double speed = 1;       // At which the corpus plays it.
  bool is_plain = false;  // As its header says.

  static AudioClip Whole(AudioSource source, const AudioHeader& header) {
    return {.source = std::move(source),
            .sample_rate = header.sample_rate,
            .samples = header.samples,
            .is_plain = header.is_plain};
  }

  double seconds() const { return static_cast<double>(samples) / (sample_rate * speed); }
};

// Also checks that the recording is not cut short.
absl::StatusOr<AudioHeader> ProbeAudio(const AudioSource& source);

// The number of samples that ReadAudio gives, known without reading.
int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed);

// Hears why a clip that can be read is likely not what its user means.
using AudioDoubt = absl::FunctionRef<void(const AudioClip& clip, std::string_view cause)>;

// Prints a warning for each of the first ten recordings that a process has doubts about.
void WarnOfAudio(const AudioClip& clip, std::string_view cause);

// With full scale at 1, played at `speed` times the clip's own and sampled at `sample_rate`. The
// result depends on the arguments alone. Damage is kInvalidArgument, and other errors may pass.
absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate,
                                             double speed = 1, AudioDoubt doubt = WarnOfAudio);

}  // namespace lockstep
