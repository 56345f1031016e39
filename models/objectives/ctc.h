// The loss of connectionist temporal classification (Graves et al. 2006).
#pragma once

#include "models/objectives/objective.h"

namespace lockstep {

// The negative log-likelihood, in fp32. A target that does not fit its frames leaves both the sum
// and the count.
class Ctc final : public Objective {
 public:
  Ctc(double weight, int blank) : weight_(weight), blank_(blank) {}

  std::vector<LossTerm> terms() const override { return {{"ctc", weight_}}; }
  int64_t Count(const Target& target) const override;
  std::vector<at::Tensor> Sums(const ForwardPass& pass,
                               std::span<const Target> targets) const override;

 private:
  double weight_;
  int blank_;
};

}  // namespace lockstep
