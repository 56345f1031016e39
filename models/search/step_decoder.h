// Decoding one token after another, for a whole batch of sources at once.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "kernels/attention/attention.h"
#include "third_party/torch.h"

namespace lockstep {

// A network that keeps what it computed for each row's earlier tokens.
class StepDecoder {
 public:
  virtual ~StepDecoder() = default;

  // Row i adds tokens[i] to row parents[i] of the call before; in the first call, it starts on the
  // source parents[i]. Rows stay in the order of their sources. Returns the logits of the next
  // tokens, as [row, token].
  virtual at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) = 0;
};

// All that a decoder needs of a batch of sources.
struct EncodedSources {
  kernels::Packing rows;
  std::vector<kernels::KeysAndValues> layers;  // For each decoder block.
};

// One block's keys and values for the places that a decoder has passed.
class Past {
 public:
  // Adds a place, and returns all places as [row, place, channel].
  kernels::KeysAndValues With(const kernels::KeysAndValues& next);
  void KeepRows(const at::Tensor& rows) { both_ = both_.index_select(0, rows); }

 private:
  at::Tensor both_;
  int64_t places_ = 0;
};

// What a Transformer's StepDecoder keeps from one call to the next. It needs no gradients.
class DecoderCache {
 public:
  explicit DecoderCache(EncodedSources sources);

  // Starts the next place, whose rows go on from `parents` as in StepDecoder::Next.
  void Advance(std::span<const int64_t> parents);

  const EncodedSources& sources() const { return sources_; }
  std::span<Past> past() { return past_; }    // For each block.
  int64_t places() const { return places_; }  // The present one included.

  // For self-attention, each row is a sequence with one query and a key for each place.
  kernels::Packing OwnQueries() const { return EachRowWith(1); }
  kernels::Packing OwnKeys() const { return EachRowWith(places_); }
  // The rows of one source attend to its keys together, as one sequence of queries.
  const kernels::Packing& by_source() const { return by_source_.value(); }

 private:
  kernels::Packing EachRowWith(int64_t places) const;
  at::Device device() const { return sources_.layers[0].keys.device(); }

  EncodedSources sources_;
  std::vector<Past> past_;
  std::vector<int64_t> source_of_row_;
  std::optional<kernels::Packing> by_source_;
  int64_t places_ = 0;
};

}  // namespace lockstep
