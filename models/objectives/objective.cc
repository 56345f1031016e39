#include "models/objectives/objective.h"

namespace lockstep {
namespace {

int64_t CountAll(const Objective& objective, std::span<const Target> targets) {
  int64_t count = 0;
  for (const Target& target : targets) count += objective.Count(target);
  return count;
}

}  // namespace

std::vector<LossTerm> Objectives::terms() const {
  std::vector<LossTerm> terms;
  for (const auto& part : parts) std::ranges::move(part->terms(), std::back_inserter(terms));
  return terms;
}

std::vector<int64_t> Objectives::Counts(std::span<const Target> targets) const {
  std::vector<int64_t> counts;
  for (const auto& part : parts)
    counts.insert(counts.end(), part->terms().size(), CountAll(*part, targets));
  return counts;
}

std::vector<LossSum> Objectives::Sums(const ForwardPass& pass,
                                      std::span<const Target> targets) const {
  std::vector<LossSum> sums;
  for (const auto& part : parts) {
    const std::vector<LossTerm> terms = part->terms();
    // A loss without weight is only logged.
    const at::AutoGradMode gradients(at::GradMode::is_enabled() && terms[0].weight != 0);
    const int64_t count = CountAll(*part, targets);
    for (at::Tensor& sum :
         count > 0 ? part->Sums(pass, targets) : std::vector<at::Tensor>(terms.size()))
      sums.push_back({std::move(sum), count});
  }
  return sums;
}

}  // namespace lockstep
