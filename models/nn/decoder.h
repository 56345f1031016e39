// A Transformer decoder that attends to an encoder's states or continues prompts, for training and
// for search alike.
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

// Returns the tokens from which a decoder predicts a target: `start`, and all but the target's
// last.
inline Tokens InputsFor(const Tokens& target, int start) {
  Tokens inputs{start};
  inputs.insert(inputs.end(), target.begin(), target.end() - 1);
  return inputs;
}

// A head of a decoder's attention to its sources.
struct SourceHead {
  int64_t block;
  int64_t head;
};

// A bound decoder that can also show where in a source it looks for each token.
class Aligning : public Conditioned {
 public:
  struct Reading {
    at::Tensor logits;  // They are what Logits gives.
    at::Tensor
        scores;  // They are the heads' before the softmax, as [head, token, place in the source].
  };

  virtual Reading Read(int64_t source, const Tokens& target,
                       std::span<const SourceHead> heads) const = 0;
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
  std::unique_ptr<Aligning> Given(const at::Tensor& states, const Places& places,
                                  Dropout dropout) const;

  // Binds a decoder without source attention to prompts, none of which is empty. It reads each
  // prompt once, for any number of targets and samples. A prompt's last token stands in place of
  // the start token. `vocab_size` tells it how many rows of logits to hold at a time.
  std::unique_ptr<Conditioned> After(std::span<const Tokens> prompts, int64_t vocab_size,
                                     Dropout dropout) const;
};

}  // namespace lockstep
