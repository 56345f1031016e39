// Audio files for tests.
#pragma once

#include <glog/logging.h>
#include <sndfile.hh>

#include <cmath>
#include <filesystem>
#include <numbers>
#include <vector>

#include "base/random.h"

namespace lockstep {

struct AudioFormat {
  int sample_rate = 16'000;
  int channels = 1;
  int encoding = SF_FORMAT_WAV | SF_FORMAT_FLOAT;
};

inline std::string WriteAudio(const std::filesystem::path& path, const std::vector<float>& samples,
                              const AudioFormat& format = {}) {
  SndfileHandle file(path.string(), SFM_WRITE, format.encoding, format.channels,
                     format.sample_rate);
  CHECK_EQ(file.write(samples.data(), std::ssize(samples)), std::ssize(samples));
  return path;
}

inline std::vector<float> Tone(double hertz, int64_t size, int sample_rate = 16'000) {
  std::vector<float> samples(size);
  for (int64_t i = 0; i < size; ++i)
    samples[i] = 0.5 * std::sin(2 * std::numbers::pi * hertz * i / sample_rate);
  return samples;
}

inline std::vector<float> Noise(int64_t size, uint64_t seed = 0) {
  std::vector<float> samples(size);
  for (int64_t i = 0; i < size; ++i) samples[i] = RandomKey(seed).With(i).Uniform() - 0.5;
  return samples;
}

}  // namespace lockstep
