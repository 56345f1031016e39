#include "trainer/step_source.h"

#include "base/status.h"
#include "comm/deal.h"

namespace lockstep {

StepSource::StepSource(const Dataset& dataset, const PlanOptions& options, int rank, int ranks)
    : dataset_(dataset), options_(options), rank_(rank), ranks_(ranks) {
  CHECK(options.max_epochs > 0 || options.max_steps > 0);
  CHECK(!dataset.lengths().empty());
}

void StepSource::Advance() {
  if (taken_ == epoch_plan_.size()) {
    const RandomKey key = RandomKey(options_.seed).With("plan").With(++position_.epoch);
    epoch_plan_ = PlanEpoch(dataset_.lengths(), dataset_.budget(), options_.micro_batches, key,
                            options_.micro_batch_examples);
    taken_ = 0;
  }
  const auto share = [](double part, int64_t whole) { return whole > 0 ? part / whole : 0; };
  const double epochs_done = position_.epoch - 1 + share(taken_, std::ssize(epoch_plan_));
  position_.done =
      std::max(share(epochs_done, options_.max_epochs), share(position_.step, options_.max_steps));
  ++position_.step;
  position_.ends_epoch = ++taken_ == epoch_plan_.size();
  position_.ends_run = position_.step == options_.max_steps ||
                       (position_.ends_epoch && position_.epoch == options_.max_epochs);
}

absl::StatusOr<std::optional<Step>> StepSource::Next() {
  if (position_.ends_run) return std::nullopt;
  Advance();
  Step step{.position = position_, .plan = std::move(epoch_plan_[taken_ - 1])};
  const RandomKey augmentation =
      RandomKey(options_.seed).With("augmentation").With(position_.epoch);
  for (const MicroBatch& micro_batch : step.plan) {
    step.counts.push_back(dataset_.Counts(micro_batch.examples, augmentation));
  }
  for (const int64_t index : Deal(PaddedLengths(step.plan), rank_, ranks_)) {
    ASSIGN_OR_RETURN(std::unique_ptr<Batch> batch,
                     dataset_.Load(step.plan[index].examples, augmentation));
    step.mine.push_back({index, std::move(batch)});
  }
  return step;
}

}  // namespace lockstep
