#include "trainer/step_source.h"

#include <numeric>

#include "base/progress.h"
#include "base/status.h"
#include "comm/deal.h"

namespace lockstep {
namespace {

void Pin(const Step& step, at::Device device) {
  // Or this thread would open a context on the first GPU.
  const c10::DeviceGuard current(device);
  for (const LoadedMicroBatch& mine : step.mine) mine.batch->Pin();
}

}  // namespace

StepSource::StepSource(TrainingData& data, const PlanOptions& options, int rank, int ranks,
                       Position last)
    : data_(data), options_(options), rank_(rank), ranks_(ranks), position_(last) {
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
  slice_plan_ = PlanEpoch(dataset_->lengths(), dataset_->budget(), options_.micro_batches,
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
  at.done = std::max(share(at.epoch - 1 + share(slices_done, at.slices), options_.max_epochs),
                     share(at.step, options_.max_steps));
  ++at.step;
  at.ends_slice = ++at.step_in_slice == std::ssize(slice_plan_);
  at.ends_epoch = at.ends_slice && at.slice == at.slices;
  at.ends_run = options_.EndsAt(at);
  return absl::OkStatus();
}

absl::StatusOr<std::optional<Step>> StepSource::Next() {
  if (options_.EndsAt(position_)) return std::nullopt;
  RETURN_IF_ERROR(Advance());
  Step step{.position = position_, .plan = std::move(slice_plan_.at(position_.step_in_slice - 1))};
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
    ASSIGN_OR_RETURN(std::unique_ptr<Batch> batch,
                     dataset_->Load(step.plan[index].examples, epoch_key));
    step.mine.push_back({index, std::move(batch)});
    NoteProgress();
  }
  return step;
}

absl::StatusOr<Step> StepFeed::Next() {
  const auto is_last_of_slice = [](const Step& step) {
    return step.position.slices > 1 && step.position.ends_slice;
  };
  if (!ahead_) {
    ahead_.emplace(/*depth=*/2,
                   [this, is_last_of_slice, ended = false]() mutable -> Prefetcher<Step>::Result {
                     if (ended) return std::nullopt;
                     ASSIGN_OR_RETURN(std::optional<Step> step, source_.Next());
                     if (step && device_.is_cuda()) Pin(*step, device_);
                     ended = step && is_last_of_slice(*step);
                     return step;
                   });
  }
  ASSIGN_OR_RETURN(std::optional<Step> step, ahead_->Next());
  if (is_last_of_slice(step.value())) ahead_.reset();
  return *std::move(step);
}

}  // namespace lockstep
