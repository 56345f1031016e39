#include "trainer/step_runner.h"

#include <bit>
#include <cmath>

#include "base/status.h"

namespace lockstep {
namespace {

// A step's notes are an int64 row for each micro-batch: its overflow flag, then the bits of each
// term's sum as a double. Only the rank that ran it writes a row, so summing the notes gathers
// them.
constexpr int64_t kOverflowColumn = 0;
constexpr int64_t kFirstTermColumn = 1;

}  // namespace

StepRunner::StepRunner(Task& task, Communicator& communicator, const TrainOptions& options)
    : task_(task),
      communicator_(communicator),
      options_(options),
      terms_(task.terms(Split::kTrain)),
      parameters_(task.module()),
      reducer_(parameters_, communicator, options.reducer, options.plan.micro_batches),
      optimizer_(parameters_, options.adamw) {}

absl::StatusOr<StepResult> StepRunner::Run(const Step& step) {
  const at::Tensor notes = at::zeros({std::ssize(step.plan), kFirstTermColumn + std::ssize(terms_)},
                                     at::device(communicator_.device()).dtype(at::kLong));
  RunMicroBatches(step, notes);
  ASSIGN_OR_RETURN(const GradientSum gradient, reducer_.Finish());
  const std::unique_ptr<Collective> gathering = communicator_.StartSum(notes);
  const double norm = gradient.Norm();
  RETURN_IF_ERROR(gathering->Wait());

  StepResult result = ReadNotes(step, notes.cpu());
  result.gradient_norm = norm;
  result.learning_rate = options_.schedule.Rate(optimizer_.updates() + 1, step.position.done);
  result.skipped = !result.suspects.empty() || !std::isfinite(norm);
  if (result.skipped) return result;
  const bool clips = options_.clip_norm > 0 && norm > options_.clip_norm;
  optimizer_.Update(gradient, clips ? options_.clip_norm / norm : 1, result.learning_rate);
  return result;
}

void StepRunner::RunMicroBatches(const Step& step, const at::Tensor& notes) {
  std::vector<int64_t> step_counts(terms_.size());
  for (const std::vector<int64_t>& counts : step.counts) {
    std::ranges::transform(step_counts, counts, step_counts.begin(), std::plus());
  }
  const RandomKey key = RandomKey(options_.plan.seed).With("forward").With(step.position.step);
  for (const LoadedMicroBatch& mine : step.mine) {
    const std::vector<LossSum> sums = task_.Loss(*mine.batch, key.With(mine.index));
    CHECK_EQ(sums.size(), terms_.size());
    const at::Tensor row = notes[mine.index];
    at::Tensor loss;
    for (int64_t term = 0; term < std::ssize(terms_); ++term) {
      CHECK_EQ(sums[term].count, step.counts[mine.index][term])
          << "the forward pass and Dataset::Counts disagree on " << terms_[term].name;
      if (sums[term].count == 0) continue;
      row.view(at::kDouble)[kFirstTermColumn + term].copy_(sums[term].sum.detach());
      if (terms_[term].weight == 0) continue;
      const at::Tensor part = sums[term].sum * (terms_[term].weight / step_counts[term]);
      loss = loss.defined() ? loss + part : part;
    }
    if (loss.defined() && loss.requires_grad()) {
      reducer_.Backward(loss, /*last=*/&mine == &step.mine.back(), row[kOverflowColumn]);
    }
  }
}

StepResult StepRunner::ReadNotes(const Step& step, const at::Tensor& notes) const {
  StepResult result{.position = step.position, .losses = Losses(terms_)};
  const auto rows = notes.accessor<int64_t, 2>();
  for (int64_t index = 0; index < std::ssize(step.plan); ++index) {
    bool sound = rows[index][kOverflowColumn] == 0;
    for (int64_t term = 0; term < std::ssize(terms_); ++term) {
      const auto sum = std::bit_cast<double>(rows[index][kFirstTermColumn + term]);
      result.losses.Add(term, sum, step.counts[index][term]);
      sound = sound && std::isfinite(sum);
    }
    const std::vector<int64_t>& examples = step.plan[index].examples;
    result.examples += std::ssize(examples);
    if (!sound) result.suspects.insert(result.suspects.end(), examples.begin(), examples.end());
  }
  return result;
}

}  // namespace lockstep
