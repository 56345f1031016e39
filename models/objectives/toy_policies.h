// Policies that are small enough to enumerate, for tests and for the comparison with PyTorch.
#pragma once

#include <absl/strings/str_join.h>

#include "models/objectives/ctc.h"
#include "models/objectives/reward_objective.h"

namespace lockstep {

// Its logits are table[source, last token]. Token 0 starts an output.
class BigramDecoder final : public Conditioned {
 public:
  explicit BigramDecoder(at::Tensor table) : table_(std::move(table)) {}

  at::Tensor Logits(std::span<const Tokens> targets, std::span<const int64_t>) const override {
    std::vector<at::Tensor> rows;
    for (int64_t i = 0; i < std::ssize(targets); ++i) {
      for (int last = 0; const int token : targets[i])
        rows.push_back(
            table_[i * table_.size(0) / std::ssize(targets)][std::exchange(last, token)]);
    }
    return at::stack(rows);
  }

  std::unique_ptr<StepDecoder> StartDecoding() const override {
    return std::make_unique<Steps>(table_);
  }

 private:
  struct Steps final : StepDecoder {
    explicit Steps(at::Tensor table) : table(std::move(table)) {}

    at::Tensor Next(std::span<const int64_t> parents, std::span<const int64_t> tokens) override {
      const std::vector<int64_t> earlier = std::exchange(sources, {});
      std::vector<at::Tensor> rows;
      for (const int64_t parent : parents) {
        sources.push_back(earlier.empty() ? parent : earlier[parent]);
        rows.push_back(table[sources.back()][tokens[rows.size()]]);
      }
      return at::stack(rows);
    }

    at::Tensor table;
    std::vector<int64_t> sources;
  };

  at::Tensor table_;
};

// `weights` are a decoder's table, whose token 1 ends an output, or else CTC's logits, whose token
// 0 is the blank. A target's `frames` limit an output's length in both.
struct ToyPolicy {
  Policy operator()() const {
    if (is_ctc) return CtcPolicy(weights, targets, /*blank=*/0, temperature);
    return DecoderPolicy(std::make_shared<BigramDecoder>(weights), std::ssize(targets),
                         {.max_new_tokens = targets[0].frames, .temperature = temperature});
  }

  bool is_ctc;
  at::Tensor weights;
  std::span<const Target> targets;
  double temperature = 1;
};

inline std::string SpellNumbers(const Tokens& tokens) { return absl::StrJoin(tokens, " "); }

}  // namespace lockstep
