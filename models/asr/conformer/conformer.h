// The Conformer encoder (Gulati et al. 2020) with an output layer for CTC, and perhaps an attention
// decoder. Positions are rotary (Su et al. 2021), and the convolution module has LayerNorm where
// the paper has BatchNorm.
#pragma once

#include "base/setting.h"
#include "models/asr/recognizer.h"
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

// The subsampling is two convolutions of size 3 and stride 2, without padding.
inline constexpr int64_t kConformerMinFrames = 7;
constexpr int64_t SubsampledLength(int64_t length) {
  return length < kConformerMinFrames ? 0 : ((length - 1) / 2 - 1) / 2;
}

class Conformer {
 public:
  // Adds its layers to `root`.
  Conformer(torch::nn::Module& root, const ConformerConfig& config, int64_t feature_bins,
            int64_t vocabulary_size, bool recompute = false);

  // `features` are [clip, frame, bin]. Each length is at least kConformerMinFrames, and frames past
  // it affect nothing. The logits have SubsampledLength(longest length) frames.
  EncodedSpeech operator()(const at::Tensor& features, std::span<const int64_t> lengths,
                           double dropout_rate = 0, RandomKey key = RandomKey(0)) const;

 private:
  struct Subsampling;
  struct Block;

  int64_t heads_;
  bool recompute_;
  Subsampling* subsampling_;
  std::vector<Block*> blocks_;
  Linear* output_;
  std::optional<Decoder> decoder_;
};

}  // namespace lockstep
