#include "models/nn/decoder.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "kernels/runtime/transfer.h"

namespace lockstep {
namespace {

using kernels::Packing;

std::vector<int64_t> LengthsOf(std::span<const Tokens> sequences) {
  std::vector<int64_t> lengths(sequences.size());
  std::ranges::transform(sequences, lengths.begin(), &Tokens::size);
  return lengths;
}

// A decoder with the keys and values of its sources, for each block.
struct Bound final : Aligning {
  Bound(const Decoder& decoder, Packing sources, Dropout masks)
      : decoder(decoder), sources(std::move(sources)), masks(masks) {}

  at::Tensor Logits(std::span<const Tokens> targets,
                    std::span<const int64_t> counts) const override {
    return RunOnTargets(targets, counts, {});
  }

  Reading Read(int64_t source, const Tokens& target,
               std::span<const SourceHead> heads) const override {
    std::vector<int64_t> counts(sources.sequences());
    counts[source] = 1;
    std::vector<at::Tensor> queries(memory.size());
    const at::Tensor logits = RunOnTargets({&target, 1}, counts, queries);
    std::vector<at::Tensor> scores;
    for (const auto [block, head] : heads) {
      const at::Tensor keys =
          memory[block].keys.narrow(0, sources.start(source), sources.length(source));
      scores.push_back(
          decoder.stack.blocks[block].source_attention->Scores(queries[block], keys, head));
    }
    return {logits, at::stack(scores)};
  }

  at::Tensor RunOnTargets(std::span<const Tokens> targets, std::span<const int64_t> counts,
                          std::span<at::Tensor> queries_seen) const {
    std::vector<Tokens> inputs;
    std::vector<int64_t> by_source(sources.sequences());
    for (size_t source = 0; source < by_source.size(); ++source) {
      const size_t count = counts.empty() ? targets.size() / by_source.size() : counts[source];
      for (const Tokens& target : targets.subspan(inputs.size(), count)) {
        inputs.push_back(InputsFor(target, static_cast<int>(decoder.start_token)));
        by_source[source] += std::ssize(target);
      }
    }
    CHECK_EQ(inputs.size(), targets.size());
    const at::Device device = sources.device();
    const PackedTokens packed(inputs, device);
    return Run(packed.tokens, packed.places, Packing(by_source, device), masks, {}, queries_seen);
  }

  std::unique_ptr<StepDecoder> StartDecoding() const override;

  // The rows of one source attend to its keys together, and `by_source` counts those rows. `caches`
  // and `queries_seen` are empty, or have an entry for each block.
  at::Tensor Run(const at::Tensor& tokens, Places own, const Packing& by_source, Dropout dropout,
                 std::span<KeyValueCache> caches, std::span<at::Tensor> queries_seen = {}) const {
    at::Tensor x = dropout(decoder.embed(tokens, own));
    own.HideLaterKeys();
    for (size_t i = 0; i < memory.size(); ++i) {
      x = decoder.stack.blocks[i](
          x, own, dropout, decoder.stack.recompute,
          {caches.empty() ? Recall() : std::bind_front(&KeyValueCache::With, &caches[i]), memory[i],
           Places{by_source, sources}, queries_seen.empty() ? nullptr : &queries_seen[i]});
    }
    return decoder.output(x, dropout);
  }

  const Decoder& decoder;
  Packing sources;
  Dropout masks;
  std::vector<KeysAndValues> memory;
};

class CachedDecoder final : public StepDecoder {
 public:
  explicit CachedDecoder(Bound bound)
      : bound_(std::move(bound)),
        caches_(bound_.memory.size()),
        source_of_row_(bound_.sources.sequences()) {
    std::iota(source_of_row_.begin(), source_of_row_.end(), 0);
    if (kernels::UsesVectorProducts(kernels::Path::kFastest, bound_.memory[0].keys)) return;
    // The other forms of attention would pad them in every step.
    for (KeysAndValues& own : bound_.memory)
      own = {bound_.sources.Pad(own.keys.detach()), bound_.sources.Pad(own.values.detach())};
  }

  at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
    const at::NoGradGuard no_grad;
    const bool rows_stay =
        std::ranges::equal(parents, std::views::iota(int64_t{0}, std::ssize(source_of_row_)));
    if (places_ == 0 || !rows_stay) Follow(parents);
    // In self-attention, each row is a sequence with one query, and a key for each place.
    const auto each_row_with = [&](int64_t count) {
      return Packing(std::vector(tokens.size(), count), device());
    };
    return bound_.Run(kernels::Indices(tokens, device()),
                      {each_row_with(1), each_row_with(++places_)}, by_source_, Dropout(), caches_);
  }

 private:
  at::Device device() const { return bound_.sources.device(); }

  void Follow(std::span<const int64_t> parents) {
    if (places_ > 0) {
      const at::Tensor kept = kernels::Indices(parents, device());
      for (KeyValueCache& cache : caches_) cache.KeepRows(kept);
    }
    std::vector<int64_t> sources;
    std::vector<int64_t> counts(bound_.sources.sequences());
    for (const int64_t row : parents) ++counts[sources.emplace_back(source_of_row_[row])];
    CHECK(std::ranges::is_sorted(sources));
    source_of_row_ = std::move(sources);
    by_source_ = Packing(counts, device());
  }

  Bound bound_;
  std::vector<KeyValueCache> caches_;
  std::vector<int64_t> source_of_row_;
  Packing by_source_ = bound_.sources;
  int64_t places_ = 0;
};

std::unique_ptr<StepDecoder> Bound::StartDecoding() const {
  return std::make_unique<CachedDecoder>(*this);
}

}  // namespace

PackedTokens::PackedTokens(std::span<const Tokens> sequences, at::Device device)
    : places{Packing(LengthsOf(sequences), device)} {
  std::vector<int64_t> all;
  for (const Tokens& sequence : sequences) all.insert(all.end(), sequence.begin(), sequence.end());
  tokens = kernels::Indices(all, device);
}

std::unique_ptr<Aligning> Decoder::Given(const at::Tensor& states, const Places& places,
                                         Dropout dropout) const {
  auto bound = std::make_unique<Bound>(*this, places.queries, dropout);
  for (const TransformerBlock& block : stack.blocks)
    bound->memory.push_back(block.source_attention->Remember(states, dropout));
  return bound;
}

}  // namespace lockstep
