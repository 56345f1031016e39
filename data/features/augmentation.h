// Speed perturbation (Ko et al. 2015) and SpecAugment's masks (Park et al. 2019).
#pragma once

#include <vector>

#include "base/random.h"
#include "data/features/filter_bank.h"

namespace lockstep {

struct AugmentationOptions {
  // Each use of a clip draws one of these.
  std::vector<double> speeds = {0.9, 1.0, 1.1};
  // Each mask's width is uniform from 0 to its limit.
  int frequency_masks = 2;
  int frequency_mask_bins = 15;
  int time_masks = 2;
  int time_mask_frames = 40;  // And a tenth of the clip at most.
};

// `key` stands for one use of one clip.
double DrawSpeed(const AugmentationOptions& options, RandomKey key);

// Sets bands and stretches of normalised features to 0, their mean.
void MaskFeatures(const AugmentationOptions& options, RandomKey key, Features& features);

}  // namespace lockstep
