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

void MaskFeatures(const AugmentationOptions& options, RandomKey key, std::span<float> features,
                  int64_t bins) {
  const int64_t frames = std::ssize(features) / bins;
  for (int mask = 0; mask < options.frequency_masks; ++mask) {
    const Band band = DrawBand(bins, options.frequency_mask_bins, key.With("frequency").With(mask));
    for (int64_t frame = 0; frame < frames; ++frame)
      std::ranges::fill(features.subspan(frame * bins + band.start, band.width), 0);
  }
  const int64_t max_frames =
      std::min<int64_t>(options.time_mask_frames, static_cast<int64_t>(kMaxTimeMaskShare * frames));
  for (int mask = 0; mask < options.time_masks; ++mask) {
    const Band band = DrawBand(frames, max_frames, key.With("time").With(mask));
    std::ranges::fill(features.subspan(band.start * bins, band.width * bins), 0);
  }
}

}  // namespace lockstep
