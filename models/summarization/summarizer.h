// A family of summarizers supplies a network. The task brings corpora, tokenizers, the likelihood,
// the reward, the searches and the model folder.
#pragma once

#include "models/network.h"
#include "models/nn/conditioned.h"

namespace lockstep {

struct SummarizerTraits {
  int64_t vocab_size;
  int64_t start_token = 0;  // The decoder's first input.
  int64_t end_token = 1;    // It ends each source and each target.
  int64_t pad_token = start_token;
  int64_t first_token = kNoToken;  // If there is one, it starts each source and each target.
  // A network with learned positions takes no longer source or target. Sources are then cut to this
  // length by default. 0 is no limit.
  int64_t max_positions = 0;
  // Its sources are prompts in the model's chat format, which also gives the end token. It has no
  // start token.
  bool is_decoder_only = false;
};

class Summarizer : public Network {
 public:
  virtual SummarizerTraits traits() const = 0;

  // Runs the encoder or reads the prompts, and returns the decoder bound to the result.
  virtual std::unique_ptr<Conditioned> Encode(std::span<const Tokens> sources,
                                              Dropout dropout) const = 0;

  // After Initialize, it may give other weights to the tokens that --grow_vocabulary has added,
  // which are those from `first` up to `end`.
  virtual void InitializeNewTokens(int64_t /*first*/, int64_t /*end*/, RandomKey /*key*/) {}
};

// Call it before main. A preset has a "vocab_size", up to which the task builds a tokenizer from
// the training text. The task then calls `create` again with the true size. Returns true.
bool RegisterSummarizer(NetworkFamily<Summarizer> family);

}  // namespace lockstep
