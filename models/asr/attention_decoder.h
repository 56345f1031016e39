// A Transformer decoder (Vaswani et al. 2017) with the norms first, as in WeNet and ESPnet. Its
// layers' parameters have the names of torch.nn.TransformerDecoderLayer's.
#pragma once

#include <span>
#include <vector>

#include "models/nn/layers.h"
#include "models/search/step_decoder.h"
#include "third_party/torch.h"

namespace lockstep {

struct DecoderShape {
  int64_t blocks;
  int64_t width;
  int64_t heads;
  int64_t feed_forward_width;
  int64_t vocabulary_size;
};

class AttentionDecoder : public torch::nn::Module {
 public:
  // Starts and ends a sequence. It is CTC's blank, so no text has it.
  static constexpr int kEdge = 0;

  AttentionDecoder(const DecoderShape& shape, bool recompute);

  // Returns logits [token, vocabulary] for each sequence's tokens in turn, given those before. A
  // sequence ends with kEdge. `states` are the encoder's [clip, frame, width]. Each clip has as
  // many of the sequences as `counts` says, or one if that is empty.
  at::Tensor Logits(const at::Tensor& states, std::span<const int64_t> frames,
                    std::span<const std::vector<int>> sequences, Dropout dropout,
                    std::span<const int64_t> counts = {}) const;

  // Decodes all clips together, without dropout. This network must outlive the result.
  std::unique_ptr<StepDecoder> StartDecoding(const at::Tensor& states,
                                             std::span<const int64_t> frames) const;

 private:
  struct Block;
  class CachedDecoder;

  // `waves` has a row for each token's position, or one row for all, on the CPU.
  at::Tensor Embed(std::span<const int64_t> tokens, const at::Tensor& waves) const;
  at::Tensor Waves(int64_t first_position, int64_t count) const;
  at::Device device() const { return embedding_.device(); }

  int64_t heads_;
  bool recompute_;
  at::Tensor embedding_;
  std::vector<Block*> blocks_;
  LayerNorm* norm_;
  Linear* output_;
};

// Each with AttentionDecoder::kEdge after it.
std::vector<std::vector<int>> Ended(std::vector<std::vector<int>> sequences);

}  // namespace lockstep
