// Whisper's input features.
#pragma once

#include <span>
#include <vector>

#include "third_party/torch.h"

namespace lockstep {

// It never changes, so threads may share it.
class LogMel {
 public:
  LogMel(int64_t mel_bins, int64_t window_samples);

  // Pads or cuts the samples to a window, and returns its features as [frame, bin], on the CPU. A
  // frame comes every 10 ms. A step of 1 in a feature is 40 dB.
  at::Tensor operator()(std::span<const float> samples) const;

 private:
  int64_t window_samples_;
  int64_t mel_bins_;
  // These two are [distance from a frame's middle, frequency], and include the Hann window.
  std::vector<float> cosines_;
  std::vector<float> sines_;
  std::vector<float> filters_;  // [frequency, bin]
};

}  // namespace lockstep
