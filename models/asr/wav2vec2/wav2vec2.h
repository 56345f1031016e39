// wav2vec 2.0 (Baevski et al. 2020) with an output layer for CTC. The parameters have the names of
// transformers' Wav2Vec2ForCTC.
#pragma once

#include <span>
#include <vector>

#include "base/setting.h"
#include "models/asr/wav2vec2/wav2vec2_config.h"
#include "models/nn/transformer.h"

namespace lockstep {

struct Wav2Vec2Options {
  bool train_feature_encoder = false;
  double mask_time_prob = 0.05;
  double layer_drop = 0.1;

  SettingGroup Settings() {
    return {"wav2vec 2.0 and HuBERT",
            {{"train_feature_encoder", train_feature_encoder,
              "Also train the convolutions, which are frozen by default."},
             {"mask_time_prob", InRange(mask_time_prob, 0, 1),
              "About this share of the frames is masked, in place of SpecAugment."},
             {"layer_drop", InRange(layer_drop, 0, 0.99),
              "The chance that a micro-batch skips a Transformer layer."}},
            Setting::kTrain};
  }
};

class Wav2Vec2 {
 public:
  // Adds its layers to `root`.
  Wav2Vec2(torch::nn::Module& root, const Wav2Vec2Config& config, const Wav2Vec2Options& options,
           bool recompute);

  // Maps samples [clip, sample] to logits [clip, frame, token]. Each length is at least the
  // config's MinSamples. Nothing is computed on padding, so each clip gives what it gives alone.
  // Dropout, masks and dropped layers apply only if there is a key.
  at::Tensor operator()(const at::Tensor& samples, std::span<const int64_t> lengths,
                        double dropout_rate, std::optional<RandomKey> key) const;

  // Draws the output layer and the vector for masked frames, which a folder may lack.
  void InitializeAdditions(RandomKey key);

  at::Device device() const { return output_->weight.device(); }

 private:
  struct Convolution;
  struct Positions;

  // Returns [frame, channel], with the clips one after another.
  at::Tensor EncodeFeatures(const at::Tensor& samples, std::span<const int64_t> lengths) const;
  at::Tensor MaskTime(const at::Tensor& x, std::span<const int64_t> frames, RandomKey key) const;

  Wav2Vec2Config config_;
  Wav2Vec2Options options_;
  bool recompute_;
  at::Tensor mask_vector_;  // If the config has none, it is undefined, and masked frames are 0.
  std::vector<Convolution*> convolutions_;
  LayerNorm* projection_norm_ = nullptr;
  Linear* projection_;
  Positions* positions_;
  LayerNorm* norm_;
  std::vector<TransformerBlock> blocks_;
  Linear* output_;
};

}  // namespace lockstep
