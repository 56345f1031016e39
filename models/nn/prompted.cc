// A decoder that continues prompts, as language models do.
#include <algorithm>
#include <numeric>
#include <ranges>

#include "kernels/runtime/transfer.h"
#include "models/nn/decoder.h"
#include "models/nn/recompute.h"

namespace lockstep {
namespace {

using kernels::Packing;

// Its keys and values are those of the prompts, for each block. A prompt's last token is read again
// as the first input of each target, so that token's keys are never used.
struct Prompted final : Conditioned {
  Prompted(const Decoder& decoder, Packing prompts, int64_t vocab_size)
      : decoder(decoder), prompts(std::move(prompts)), vocab_size(vocab_size) {}

  at::Tensor Logits(std::span<const Tokens> targets,
                    std::span<const int64_t> counts) const override {
    Dropout dropout = masks;
    const at::Tensor states = States(targets, counts, dropout);
    return decoder.output(states, dropout);
  }

  at::Tensor Scores(std::span<const Tokens> targets, const RowScorer& scorer) const override {
    constexpr int64_t kLogitsInPiece = 1 << 24;
    Dropout dropout = masks;
    const std::vector<at::Tensor> pieces =
        States(targets, {}, dropout).split(std::max<int64_t>(kLogitsInPiece / vocab_size, 64));
    std::vector<at::Tensor> scores;
    for (int64_t first = 0; const at::Tensor& piece : pieces) {
      const auto score = [output = decoder.output, scorer, first](const at::Tensor& states,
                                                                  Dropout& own) {
        return scorer(output(states, own), first);
      };
      // The backward pass starts with the last piece, which can therefore keep its logits.
      scores.push_back(RunBlock(/*recompute=*/&piece != &pieces.back(), piece, dropout, score));
      first += piece.size(0);
    }
    return at::cat(scores);
  }

  std::unique_ptr<StepDecoder> StartDecoding() const override;

  at::Tensor States(std::span<const Tokens> targets, std::span<const int64_t> counts,
                    Dropout& dropout) const {
    std::vector<Tokens> inputs;
    std::vector<int64_t> key_counts;
    std::vector<int64_t> key_rows;  // They index the prompts' rows, followed by the inputs' rows.
    const auto add_rows = [&](int64_t first, int64_t count) {
      std::ranges::copy(std::views::iota(first, first + count), std::back_inserter(key_rows));
    };
    for (int64_t source = 0, row = prompts.rows(); source < prompts.sequences(); ++source) {
      const size_t count = counts.empty() ? targets.size() / last_tokens.size() : counts[source];
      for (const Tokens& target : targets.subspan(inputs.size(), count)) {
        inputs.push_back(InputsFor(target, last_tokens[source]));
        add_rows(prompts.start(source), KeysBefore(source));
        add_rows(std::exchange(row, row + std::ssize(target)), std::ssize(target));
        key_counts.push_back(KeysBefore(source) + std::ssize(target));
      }
    }
    CHECK_EQ(inputs.size(), targets.size());
    PackedTokens packed(inputs, prompts.device());
    packed.places.keys = Packing(key_counts, prompts.device());
    const at::Tensor rows = kernels::Indices(key_rows, prompts.device());
    return Run(packed.tokens, packed.places, dropout, [&](size_t block) {
      return [rows, before = (*memory)[block]](const KeysAndValues& own) {
        return KeysAndValues{at::cat({before.keys, own.keys}).index_select(0, rows),
                             at::cat({before.values, own.values}).index_select(0, rows)};
      };
    });
  }

  at::Tensor Run(const at::Tensor& tokens, Places places, Dropout& dropout,
                 absl::FunctionRef<Recall(size_t block)> recall_of) const {
    at::Tensor x = dropout(decoder.embed(tokens, places));
    places.HideLaterKeys();
    for (size_t i = 0; i < memory->size(); ++i)
      x = decoder.stack.blocks[i](x, places, dropout, decoder.stack.recompute, {recall_of(i)});
    return x;
  }

  int64_t KeysBefore(int64_t source) const { return prompts.length(source) - 1; }

  const Decoder& decoder;
  Packing prompts;
  int64_t vocab_size;
  Tokens last_tokens;
  Dropout masks;
  std::shared_ptr<std::vector<KeysAndValues>> memory =
      std::make_shared<std::vector<KeysAndValues>>(decoder.stack.blocks.size());
};

// The order of its keys does not matter to a single query. So a row's cache holds the new tokens
// from the latest back, and then the prompt. All rows write to the same place, however long their
// prompts are, and the padding stays at the end.
class Continuation final : public StepDecoder {
 public:
  explicit Continuation(const Prompted& prompted) : prompted_(prompted) {}

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    const at::NoGradGuard no_grad;
    std::vector<int64_t> inputs(tokens.begin(), tokens.end());
    if (written_ == 0) {
      Start(parents);
      for (size_t row = 0; row < inputs.size(); ++row)
        inputs[row] = prompted_.last_tokens[parents[row]];
    } else {
      Follow(parents);
    }
    if (written_++ % kGrowth == 0) Grow();
    --first_;
    std::vector<int64_t> key_counts(inputs.size());
    for (size_t row = 0; row < inputs.size(); ++row)
      key_counts[row] = prompted_.KeysBefore(sources_[row]) + written_;
    const Places places{{std::vector<int64_t>(inputs.size(), 1), device()}, {key_counts, device()}};
    Dropout none;
    const at::Tensor states =
        prompted_.Run(kernels::Indices(inputs, device()), places, none, [&](size_t block) {
          return [&, cache = caches_[block]](const KeysAndValues& own) {
            cache.select(2, first_).copy_(at::stack({own.keys, own.values}, 1));
            const at::Tensor filled = cache.narrow(2, first_, places.keys.longest());
            return KeysAndValues{filled.select(1, 0), filled.select(1, 1)};
          };
        });
    return prompted_.decoder.output(states, none);
  }

 private:
  static constexpr int64_t kGrowth = 32;

  at::Device device() const { return prompted_.prompts.device(); }

  void Start(std::span<const int64_t> sources) {
    sources_.assign(sources.begin(), sources.end());
    const at::Tensor rows = kernels::Indices(sources, device());
    const Packing& prompts = prompted_.prompts;
    for (const KeysAndValues& own : *prompted_.memory)
      caches_.push_back(
          at::stack({prompts.Pad(own.keys), prompts.Pad(own.values)}, 1).index_select(0, rows));
  }

  void Grow() {
    for (at::Tensor& cache : caches_) cache = at::constant_pad_nd(cache, {0, 0, kGrowth, 0});
    first_ += kGrowth;
  }

  void Follow(std::span<const int64_t> parents) {
    if (std::ranges::equal(parents, std::views::iota(int64_t{0}, std::ssize(sources_)))) return;
    std::vector<int64_t> sources(parents.size());
    std::ranges::transform(parents, sources.begin(), [&](int64_t row) { return sources_[row]; });
    const bool prompts_stay = sources == std::exchange(sources_, sources);
    const at::Tensor kept = kernels::Indices(parents, device());
    for (at::Tensor& cache : caches_) {
      const at::Tensor written = cache.narrow(2, first_, written_);
      if (prompts_stay) written.copy_(written.index_select(0, kept));
      if (!prompts_stay) cache = cache.index_select(0, kept);
    }
  }

  const Prompted& prompted_;
  std::vector<at::Tensor> caches_;  // Each block has [row, keys or values, place, channel].
  std::vector<int64_t> sources_;    // Each row has one.
  int64_t written_ = 0;
  int64_t first_ = 0;  // The latest token has this place.
};

std::unique_ptr<StepDecoder> Prompted::StartDecoding() const {
  return std::make_unique<Continuation>(*this);
}

}  // namespace

std::unique_ptr<Conditioned> Decoder::After(std::span<const Tokens> prompts, int64_t vocab_size,
                                            Dropout dropout) const {
  const PackedTokens packed(prompts, stack.blocks[0].self_norm->weight.device());
  auto bound = std::make_unique<Prompted>(*this, packed.places.queries, vocab_size);
  for (const Tokens& prompt : prompts) bound->last_tokens.push_back(prompt.back());
  bound->Run(packed.tokens, packed.places, dropout, [&](size_t block) {
    // A recomputed block calls this again, and lives in the graph of the tensors that it stores.
    return [block, weak = std::weak_ptr(bound->memory)](const KeysAndValues& own) {
      const auto memory = weak.lock();
      if (memory && !(*memory)[block].keys.defined()) (*memory)[block] = own;
      return own;
    };
  });
  bound->masks = dropout;
  return bound;
}

}  // namespace lockstep
