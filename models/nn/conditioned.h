// All that losses and searches know of a model that writes one token after another.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "data/tokenizers/tokenizer.h"
#include "third_party/torch.h"

namespace lockstep {

// A decoder that keeps what it computed for each row's earlier tokens.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  // Row i adds tokens[i] to row parents[i] of the call before. In the first call, it starts on the
  // source parents[i]. Rows stay in the order of their sources. Returns the logits of the next
  // tokens, as [row, token].
  virtual at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) = 0;
};

// A decoder that is bound to a batch of sources. Its network must outlive it.
class Conditioned {
 public:
  virtual ~Conditioned() = default;

  // Returns the logits for each token of each target in turn, given the tokens before it, as
  // [token, vocabulary]. No target is empty. Source i has the next counts[i] targets. Without
  // `counts`, all sources have equally many.
  virtual at::Tensor Logits(std::span<const Tokens> targets,
                            std::span<const int64_t> counts) const = 0;

  // Maps some rows of logits, from `first_row` on, to a number for each row. It may run again in
  // the backward pass, so it captures by value.
  using RowScorer = std::function<at::Tensor(const at::Tensor& logits, int64_t first_row)>;

  // Returns the scores of all rows of Logits(targets, {}). It need not hold all those rows at once.
  virtual at::Tensor Scores(std::span<const Tokens> targets, const RowScorer& scorer) const {
    return scorer(Logits(targets, {}), 0);
  }

  // The result decodes without dropout or gradients. It must not outlive this object.
  virtual std::unique_ptr<StepDecoder> StartDecoding() const = 0;
};

}  // namespace lockstep
