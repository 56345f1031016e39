#include "data/features/augmentation.h"

#include <algorithm>

namespace lockstep {
namespace {

constexpr double kMaxTimeMaskShare = 0.1;

struct Band {
  int64_t start;
  int64_t width;
};

Band DrawBand(int64_t size, int64_t max_width, RandomKey key) {
  const int64_t width = key.With("width").Below(std::min(max_width, size) + 1);
  return {key.With("start").Below(size - width + 1), width};
}

}  // namespace

double DrawSpeed(std::span<const double> speeds, RandomKey key) {
  return speeds[key.With("speed").Below(std::ssize(speeds))];
}

void MaskFeatures(const AugmentationOptions& options, RandomKey key, Features& features) {
  for (int mask = 0; mask < options.frequency_masks; ++mask) {
    const Band band =
        DrawBand(kMelBins, options.frequency_mask_bins, key.With("frequency").With(mask));
    for (FeatureFrame& frame : features) std::fill_n(frame.begin() + band.start, band.width, 0.0F);
  }
  const int64_t frames = std::ssize(features);
  const int64_t max_frames =
      std::min<int64_t>(options.time_mask_frames, static_cast<int64_t>(kMaxTimeMaskShare * frames));
  for (int mask = 0; mask < options.time_masks; ++mask) {
    const Band band = DrawBand(frames, max_frames, key.With("time").With(mask));
    std::fill_n(features.begin() + band.start, band.width, FeatureFrame{});
  }
}

}  // namespace lockstep
