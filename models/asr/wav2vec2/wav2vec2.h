// wav2vec 2.0 (Baevski et al. 2020) with an output layer for CTC. The parameters have the names of
// transformers' Wav2Vec2ForCTC.
#pragma once

#include <span>
#include <vector>

#include "models/asr/wav2vec2/wav2vec2_config.h"
#include "models/nn/transformer.h"
#include "third_party/torch.h"

namespace lockstep {

// What training adds to a forward pass.
struct Wav2Vec2Noise {
  double dropout = 0;
  double mask_time_prob = 0;  // About this share of the frames is masked, in spans.
  double layer_drop = 0;
  RandomKey key{0};
};

class Wav2Vec2 {
 public:
  // Adds its layers to `root`.
  Wav2Vec2(torch::nn::Module& root, const Wav2Vec2Config& config, bool recompute);

  // From samples [clip, sample] to logits [clip, frame, token]. Each length is at least the
  // config's MinSamples. Nothing is computed on padding, so each clip gives what it gives alone.
  at::Tensor operator()(const at::Tensor& samples, std::span<const int64_t> lengths,
                        const Wav2Vec2Noise& noise = {}) const;

  void FreezeFeatureEncoder();
  // Draws the output layer and the vector for masked frames, which a folder may lack.
  void InitializeAdditions(RandomKey key);

  at::Device device() const { return output_->weight.device(); }

 private:
  struct Convolution;
  struct Positions;

  // Returns [frame, channel], with the clips one after another.
  at::Tensor EncodeFeatures(const at::Tensor& samples, std::span<const int64_t> lengths) const;
  at::Tensor MaskTime(const at::Tensor& x, std::span<const int64_t> frames,
                      const Wav2Vec2Noise& noise) const;

  Wav2Vec2Config config_;
  bool recompute_;
  at::Tensor mask_vector_;  // Undefined if the config has none; masked frames are then 0.
  std::vector<Convolution*> convolutions_;
  LayerNorm* projection_norm_;
  Linear* projection_;
  Positions* positions_;
  LayerNorm* norm_;
  std::vector<TransformerBlock> blocks_;
  Linear* output_;
};

}  // namespace lockstep
