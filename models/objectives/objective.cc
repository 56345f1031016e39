#include "models/objectives/objective.h"

namespace lockstep {

std::vector<LossTerm> Objectives::terms() const {
  std::vector<LossTerm> terms;
  for (const Objective& part : parts) std::ranges::copy(part.terms, std::back_inserter(terms));
  return terms;
}

std::vector<int64_t> Objectives::Counts(std::span<const Target> targets) const {
  std::vector<int64_t> counts;
  for (const Objective& part : parts) {
    int64_t count = 0;
    for (const Target& target : targets) count += part.count(target);
    counts.insert(counts.end(), part.terms.size(), count);
  }
  return counts;
}

std::vector<LossSum> Objectives::Sums(const ForwardPass& pass,
                                      std::span<const Target> targets) const {
  const std::vector<int64_t> counts = Counts(targets);
  std::vector<LossSum> sums;
  for (const Objective& part : parts) {
    // A loss without weight is only logged.
    const at::AutoGradMode gradients(at::GradMode::is_enabled() && part.terms[0].weight != 0);
    const int64_t count = counts[sums.size()];
    for (at::Tensor& sum :
         count > 0 ? part.sums(pass, targets) : std::vector<at::Tensor>(part.terms.size()))
      sums.push_back({std::move(sum), count});
  }
  return sums;
}

}  // namespace lockstep
