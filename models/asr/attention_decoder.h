// A Transformer decoder (Vaswani et al. 2017) with the norms first, as in WeNet and ESPnet. Its
// layers' parameters have the names of torch.nn.TransformerDecoderLayer's.
#pragma once

#include <span>
#include <vector>

#include "models/layers.h"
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

  // What a search keeps from step to step: each block's keys and values.
  struct Cache {
    std::vector<at::Tensor> of_clip;
    std::vector<at::Tensor> of_tokens;
  };

  AttentionDecoder(const DecoderShape& shape, bool recompute);

  // Logits [token, vocabulary] for each sequence's tokens in turn, given those before. A sequence
  // ends with kEdge. `states` are the encoder's [clip, frame, width], and each clip has the same
  // number of sequences.
  at::Tensor Logits(const at::Tensor& states, std::span<const int64_t> frames,
                    std::span<const std::vector<int>> sequences, Dropout dropout) const;

  // For one clip's states [1, frame, width], without padding.
  Cache Start(const at::Tensor& states) const;
  // Logits [row, vocabulary], as NextTokenScores describes them.
  at::Tensor Step(std::span<const int64_t> parents, std::span<const int> tokens,
                  Cache& cache) const;

 private:
  struct Block;

  at::Tensor Embed(const at::Tensor& tokens, int64_t first_position) const;

  bool recompute_;
  at::Tensor embedding_;
  std::vector<Block*> blocks_;
  LayerNorm* norm_;
  Linear* output_;
};

// Each with AttentionDecoder::kEdge after it.
std::vector<std::vector<int>> Ended(std::vector<std::vector<int>> sequences);

}  // namespace lockstep
