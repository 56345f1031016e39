// A Transformer decoder that attends to an encoder's states, for training and for search alike.
#pragma once

#include <functional>

#include "models/nn/conditioned.h"
#include "models/nn/transformer.h"

namespace lockstep {

// The tokens of several sequences, one after another.
struct PackedTokens {
  PackedTokens(std::span<const Tokens> sequences, at::Device device);

  at::Tensor tokens;
  Places places;
};

struct Decoder {
  Transformer stack;
  int64_t start_token = 0;
  // Maps tokens [row] to [row, width]. It may give `places` an offset bias or a rotation.
  std::function<at::Tensor(const at::Tensor& tokens, Places& places)> embed;
  // Maps the last block's output to the logits.
  std::function<at::Tensor(const at::Tensor& states, Dropout& dropout)> output;

  // Binds the decoder to an encoder's states [row, width], which have the given places. Each call
  // of Logits starts from a copy of `dropout`.
  std::unique_ptr<Conditioned> Given(const at::Tensor& states, const Places& places,
                                     Dropout dropout) const;
};

}  // namespace lockstep
