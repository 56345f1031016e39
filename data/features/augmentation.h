// Speed perturbation, and SpecAugment's masks (Park et al. 2019).
#pragma once

#include "base/random.h"
#include "base/setting.h"
#include "data/features/filter_bank.h"

namespace lockstep {

// Each mask's width is uniform from 0 to its limit.
struct AugmentationOptions {
  int frequency_masks = 2;
  int frequency_mask_bins = 15;
  int time_masks = 2;
  int time_mask_frames = 40;

  SettingGroup Settings() {
    return {"SpecAugment, for the Conformer and Whisper",
            {{"frequency_masks", InRange(frequency_masks, 0, 100), "Bands masked in each clip."},
             {"frequency_mask_bins", InRange(frequency_mask_bins, 0, kMelBins),
              "The widest band, in mel bins."},
             {"time_masks", InRange(time_masks, 0, 100), "Stretches masked in each clip."},
             {"time_mask_frames", InRange(time_mask_frames, 0, 1e6),
              "The longest stretch, in 10 ms frames; also at most a tenth of the clip."}},
            Setting::kTrain};
  }
};

// Draws one of the speeds (Ko et al. 2015). Here and below, `key` stands for one use of one clip.
double DrawSpeed(std::span<const double> speeds, RandomKey key);

// Sets bands and stretches of normalized features to 0, which is about their mean. The features are
// [frame, bin].
void MaskFeatures(const AugmentationOptions& options, RandomKey key, std::span<float> features,
                  int64_t bins);
inline void MaskFeatures(const AugmentationOptions& options, RandomKey key, Features& features) {
  MaskFeatures(options, key,
               {reinterpret_cast<float*>(features.data()), features.size() * kMelBins}, kMelBins);
}

}  // namespace lockstep
