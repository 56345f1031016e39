// The Conformer encoder (Gulati et al. 2020) with an output layer for CTC, and perhaps an attention
// decoder. Positions are rotary (Su et al. 2021), and the convolution module has LayerNorm where
// the paper has BatchNorm.
#pragma once

#include <absl/status/statusor.h>

#include <span>
#include <vector>

#include "base/setting.h"
#include "models/nn/decoder.h"

namespace lockstep {

struct ConformerConfig {
  int64_t blocks;
  int64_t width;
  int64_t heads;
  int64_t feed_forward_width;
  int64_t kernel_size;
  int64_t subsampling_channels;
  int64_t decoder_blocks = 0;

  static absl::StatusOr<ConformerConfig> FromJson(const Json& json);
  Json ToJson() const { return ValuesOf(ConformerConfig(*this).Settings()); }
  std::vector<Setting> Settings();
};

inline constexpr ConformerConfig kConformerTiny{.blocks = 4,
                                                .width = 144,
                                                .heads = 4,
                                                .feed_forward_width = 576,
                                                .kernel_size = 15,
                                                .subsampling_channels = 32};
inline constexpr ConformerConfig kConformerBase{.blocks = 12,
                                                .width = 256,
                                                .heads = 4,
                                                .feed_forward_width = 2048,
                                                .kernel_size = 15,
                                                .subsampling_channels = 256};

// Two convolutions of size 3 and stride 2, without padding.
inline constexpr int64_t kConformerMinFrames = 7;
constexpr int64_t SubsampledLength(int64_t length) {
  return length < kConformerMinFrames ? 0 : ((length - 1) / 2 - 1) / 2;
}

class Conformer {
 public:
  // Adds its layers to `root`.
  Conformer(torch::nn::Module& root, const ConformerConfig& config, int64_t feature_bins,
            int64_t vocabulary_size, bool recompute = false);

  // From features [clip, frame, bin] to states [clip, SubsampledLength(longest length), width].
  // Each length is at least kConformerMinFrames. Frames past it affect nothing, and states past it
  // are 0.
  at::Tensor operator()(const at::Tensor& features, std::span<const int64_t> lengths,
                        Dropout dropout) const;

  at::Tensor CtcLogits(const at::Tensor& states) const { return (*output_)(states); }
  // Binds the attention decoder to those states. CTC's blank, 0, starts and ends its sequences.
  std::unique_ptr<Conditioned> DecoderGiven(const at::Tensor& states,
                                            std::span<const int64_t> lengths,
                                            Dropout dropout) const;

 private:
  struct Subsampling;
  struct Block;

  int64_t heads_;
  bool recompute_;
  Subsampling* subsampling_;
  std::vector<Block*> blocks_;
  Linear* output_;
  Decoder decoder_;
};

}  // namespace lockstep
