#include "trainer/step/step_source.h"

#include <numeric>

#include "base/status.h"
#include "comm/deal.h"

namespace lockstep {

StepSource::StepSource(TrainingData& data, const PlanOptions& options,
                       const Communicator& communicator, int loader_threads, Position last)
    : data_(data),
      options_(options),
      rank_(communicator.rank()),
      ranks_(communicator.size()),
      position_(last),
      loader_(loader_threads, communicator.device()) {
  CHECK(options.max_epochs > 0 || options.max_steps > 0);
  position_.slices = data.slices();
}

RandomKey StepSource::SliceKey(std::string_view purpose) const {
  const RandomKey key = RandomKey(options_.seed).With(purpose).With(position_.epoch);
  return position_.slices == 1 ? key : key.With("slice").With(position_.slice);
}

absl::Status StepSource::PlanSlice() {
  slice_plan_.clear();
  std::vector<int64_t> order(position_.slices);
  std::iota(order.begin(), order.end(), 0);
  Shuffle(order, RandomKey(options_.seed).With("slices").With(position_.epoch));
  ASSIGN_OR_RETURN(dataset_, data_.Hold(order.at(position_.slice - 1)));
  slice_plan_ = PlanEpoch(LengthsToPlan(*dataset_), dataset_->budget(), options_.micro_batches,
                          SliceKey("plan"), options_.micro_batch_examples);
  return absl::OkStatus();
}

absl::Status StepSource::Advance() {
  Position& at = position_;
  if (at.step == 0 || at.ends_epoch) {
    ++at.epoch;
    at.slice = 0;
  }
  if (at.step == 0 || at.ends_slice) {
    ++at.slice;
    at.step_in_slice = 0;
  }
  if (at.step_in_slice == 0 || dataset_ == nullptr) RETURN_IF_ERROR(PlanSlice());
  const auto share = [](double part, int64_t whole) { return whole > 0 ? part / whole : 0; };
  const double slices_done = at.slice - 1 + share(at.step_in_slice, std::ssize(slice_plan_));
  const RunLength length = options_.LengthAt(at.step + 1);
  at.done =
      std::min(1.0, std::max(share(at.epoch - 1 + share(slices_done, at.slices), length.epochs),
                             share(at.step, length.steps)));
  ++at.step;
  at.ends_slice = ++at.step_in_slice == std::ssize(slice_plan_);
  at.ends_epoch = at.ends_slice && at.slice == at.slices;
  at.ends_run = length.EndsAt(at) || options_.EndsAt(at);
  return absl::OkStatus();
}

absl::Status StepSource::StartStep() {
  RETURN_IF_ERROR(Advance());
  auto& [step, batches] = started_.emplace_back();
  step = {.position = position_, .plan = std::move(slice_plan_.at(position_.step_in_slice - 1))};
  const RandomKey epoch_key = SliceKey("augmentation");
  for (const MicroBatch& micro_batch : step.plan) {
    step.counts.push_back(dataset_->Counts(micro_batch.examples, epoch_key));
    std::vector<std::string>& ids = step.ids.emplace_back();
    for (const int64_t example : micro_batch.examples) {
      ids.push_back(dataset_->id(example));
      step.length += dataset_->lengths()[example];
    }
  }
  for (const int64_t index : Deal(PaddedLengths(step.plan), rank_, ranks_)) {
    step.mine.push_back({.index = index});
    batches.push_back(loader_.Start(*dataset_, step.plan[index].examples, epoch_key));
  }
  return absl::OkStatus();
}

bool StepSource::ShouldStartAnother() const {
  if (options_.EndsAt(position_)) return false;
  if (started_.empty()) return true;
  if (position_.slices > 1 && position_.ends_slice) return false;
  // The first of the started steps is about to be taken.
  const int64_t steps_ahead = std::ssize(started_) - 1;
  return steps_ahead < 2 ||
         steps_ahead * std::max(1, options_.micro_batches / ranks_) < loader_.depth();
}

absl::StatusOr<std::optional<Step>> StepSource::Next() {
  while (ShouldStartAnother()) RETURN_IF_ERROR(StartStep());
  if (started_.empty()) return std::nullopt;
  auto [step, batches] = std::move(started_.front());
  started_.pop_front();
  for (size_t i = 0; i < batches.size(); ++i) {
    ASSIGN_OR_RETURN(step.mine[i].batch, batches[i].get());
  }
  return std::move(step);
}

}  // namespace lockstep
