// T5 (Raffel et al. 2020), with the parameter names of transformers' T5ForConditionalGeneration.
#pragma once

#include "third_party/torch.h"

#include <memory>
#include <span>
#include <vector>

#include "models/nn/layers.h"
#include "models/search/generation.h"
#include "models/summarization/t5/t5_config.h"

namespace lockstep {

class T5 : public torch::nn::Module {
 public:
  explicit T5(const T5Config& config, bool recompute = false);

  // Draws first weights with T5's variances.
  void Initialize(RandomKey key);

  EncodedSources Encode(std::span<const Tokens> sources, Dropout& dropout) const;

  // Teacher forcing: the logits for each token of each target in turn, as [token, vocabulary].
  // Every source has the same number of targets, next to each other, and none is empty.
  at::Tensor Logits(const EncodedSources& sources, std::span<const Tokens> targets,
                    Dropout& dropout) const;

  // Decodes with a key/value cache, without dropout. The network must outlive the decoder.
  std::unique_ptr<StepDecoder> StartDecoding(EncodedSources sources) const;

  at::Device device() const { return embedding_.device(); }

 private:
  struct Stack;
  class CachedDecoder;

  at::Tensor Embed(const at::Tensor& tokens) const;
  at::Tensor OutputLayer(const at::Tensor& x) const;

  T5Config config_;
  at::Tensor embedding_;
  Stack* encoder_;
  Stack* decoder_;
  at::Tensor output_;  // May be the embedding.
};

}  // namespace lockstep
