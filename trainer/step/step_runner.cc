#include "trainer/step/step_runner.h"

#include <bit>
#include <cmath>
#include <numeric>

#include "base/progress.h"
#include "base/status.h"
#include "base/status_error.h"
#include "base/stopwatch.h"
#include "base/text/text.h"
#include "kernels/runtime/lazy_tensor.h"
#include "models/nn/autocast.h"

namespace lockstep {
namespace {

// A step's notes are an int64 row for each micro-batch: its overflow flag, then the bits of each
// term's sum as a double. Only the rank that ran it writes those sums, so adding up the notes
// gathers them. Further rows count the votes, in the flags' column.
constexpr int64_t kFlagColumn = 0;
constexpr int64_t kFirstTermColumn = 1;
constexpr std::array kVotes{&Votes::signal, &Votes::time_limit, &Votes::checkpoint,
                            &Votes::failure};

// Ranks that share a model go through it together, so each turn lasts as long as its largest
// micro-batch. When every rank starts with its largest, those of a turn are about equal.
std::vector<const LoadedMicroBatch*> InOrderOfWork(const Step& step, const StoreOptions& store) {
  std::vector<const LoadedMicroBatch*> order(step.mine.size());
  std::iota(order.begin(), order.end(), step.mine.data());
  if (!store.shards_model) return order;
  std::ranges::stable_sort(order, std::greater(), [&](const LoadedMicroBatch* mine) {
    return step.plan[mine->index].padded_length;
  });
  return order;
}

}  // namespace

StepRunner::StepRunner(Task& task, ParameterStore& store, Communicator& communicator,
                       const StepOptions& options)
    : task_(task),
      store_(store),
      communicator_(communicator),
      options_(options),
      terms_(task.terms(Split::kTrain)),
      updater_(store, options.update),
      epoch_losses_(terms_) {
  if (StartingWeights* start = task.starting_weights()) updater_.KeepStart(*start);
}

absl::StatusOr<StepResult> StepRunner::Run(const Step& step, absl::FunctionRef<Votes()> vote) {
  StepResult result{.position = step.position,
                    .losses = Losses(terms_),
                    .epoch_losses = position_.ends_epoch ? Losses(terms_) : epoch_losses_,
                    .length = step.length,
                    .learning_rate = updater_.Rate(step.position.done),
                    .loss_scale = ScalesLoss() ? loss_scale_.value : 0};
  const at::Tensor notes =
      at::zeros({std::ssize(step.plan) + std::ssize(kVotes), kFirstTermColumn + std::ssize(terms_)},
                at::device(communicator_.device()).dtype(at::kLong));
  store_.BeginStep({notes.select(1, kFlagColumn), options_.plan.micro_batches,
                    ScalesLoss() ? loss_scale_.value : 1});
  try {
    RETURN_IF_ERROR(RunMicroBatches(step, notes, result.timings));
  } catch (const ResumableError& error) {
    result.failure = error.what();
  }

  Stopwatch stopwatch;
  // With NCCL the host waits not in the collectives, but where it reads their results.
  std::optional<WaitingForRanks> waiting(std::in_place);
  ASSIGN_OR_RETURN(const GradientSum gradient, store_.FinishStep());
  Votes votes = vote();
  votes.failure = !result.failure.empty();
  for (int64_t row = std::ssize(step.plan); const auto kind : kVotes)
    notes[row++][kFlagColumn] = votes.*kind;
  RETURN_IF_ERROR(communicator_.StartAllReduce(notes)->Wait());
  ASSIGN_OR_RETURN(const at::Tensor squared_norm, store_.SquaredNorm(gradient));
  // This copy is the one place in a step where the host waits for a GPU.
  const at::Tensor news = at::cat({squared_norm.view(at::kLong), notes.flatten()}).cpu();
  result.gradient_norm = gradient.unit * std::sqrt(news.view(at::kDouble)[0].item<double>());
  const bool losses_are_finite = ReadNotes(step, news.slice(0, 1).view(notes.sizes()), result);
  waiting.reset();
  result.timings.reduce = stopwatch.Lap();

  if (result.votes.failure) {
    ASSIGN_OR_RETURN(result.failure, FirstFailure(result.failure));
    return result;
  }
  position_ = step.position;
  epoch_losses_ = result.epoch_losses;
  if (!result.suspects.empty() || !std::isfinite(result.gradient_norm)) {
    Skip(step, losses_are_finite, result);
    return result;
  }
  RETURN_IF_ERROR(
      updater_.Update(gradient, result.gradient_norm, position_.done,
                      RandomKey(options_.plan.seed).With("noise").With(position_.step)));
  if (ScalesLoss()) loss_scale_.AfterCleanStep(options_.loss_scale_window);
  skipped_in_a_row_ = 0;
  epoch_losses_.Add(result.losses);
  result.epoch_losses = epoch_losses_;
  result.timings.update = stopwatch.Lap();
  return result;
}

absl::Status StepRunner::RunMicroBatches(const Step& step, const at::Tensor& notes,
                                         Timings& timings) {
  std::vector<int64_t> step_counts(terms_.size());
  for (const std::vector<int64_t>& counts : step.counts) {
    std::ranges::transform(step_counts, counts, step_counts.begin(), std::plus());
  }
  PrecisionScope precision(options_.precision, task_.module());
  const RandomKey key = RandomKey(options_.plan.seed).With("forward").With(step.position.step);
  const std::vector<const LoadedMicroBatch*> order = InOrderOfWork(step, options_.store);
  for (const LoadedMicroBatch* next : order) {
    const LoadedMicroBatch& mine = *next;
    Stopwatch stopwatch;
    const std::vector<LossSum> sums = [&] {
      const Autocast autocast(communicator_.device().type(), TypeOf(options_.precision));
      return task_.Loss(*mine.batch, key.With(mine.index));
    }();
    CHECK_EQ(sums.size(), terms_.size());
    const at::Tensor row = notes[mine.index];
    at::Tensor loss;
    for (int64_t term = 0; term < std::ssize(terms_); ++term) {
      CHECK_EQ(sums[term].count, step.counts[mine.index][term])
          << "the forward pass and Dataset::Counts disagree on " << terms_[term].name;
      if (sums[term].count == 0) continue;
      // Unlike a copy, this never makes the host wait for a GPU.
      row.view(at::kDouble)[kFirstTermColumn + term].fill_(sums[term].sum.detach());
      if (terms_[term].weight == 0) continue;
      const at::Tensor part = sums[term].sum * (terms_[term].weight / step_counts[term]);
      loss = loss.defined() ? loss + part : part;
    }
    timings.forward += stopwatch.Lap();
    NoteProgress();
    if (loss.defined() && loss.requires_grad())
      store_.Backward(loss, mine.index, /*last=*/next == order.back());
    RETURN_IF_ERROR(store_.EndTurn());
    timings.backward += stopwatch.Lap();
    NoteProgress();
    if (options_.hooks.empty()) continue;
    const kernels::Presence whole_weights(task_.module().parameters());
    for (Hook* hook : options_.hooks) {
      RETURN_IF_ERROR(hook->AfterMicroBatch(
          {step.position, mine.index, *mine.batch, step.ids[mine.index], sums}, task_));
      precision.ForgetCasts();
    }
  }
  return absl::OkStatus();
}

absl::Status StepRunner::CallHooks(const StepResult& result) {
  if (options_.hooks.empty()) return absl::OkStatus();
  const kernels::Presence whole_weights(task_.module().parameters(),
                                        kernels::Presence::Use::kWrite);
  // A hook may use collectives.
  RETURN_IF_ERROR(store_.Settle());
  for (Hook* hook : options_.hooks) RETURN_IF_ERROR(hook->AfterStep(result, task_, communicator_));
  return absl::OkStatus();
}

absl::StatusOr<std::string> StepRunner::FirstFailure(const std::string& own) {
  ASSIGN_OR_RETURN(std::vector<std::string> failures, communicator_.AllGatherBytes(own));
  std::erase(failures, "");
  return failures.at(0);
}

bool StepRunner::ReadNotes(const Step& step, const at::Tensor& notes, StepResult& result) const {
  const auto rows = notes.accessor<int64_t, 2>();
  std::vector<std::string> overflowed;
  for (int64_t index = 0; index < std::ssize(step.plan); ++index) {
    bool finite = true;
    for (int64_t term = 0; term < std::ssize(terms_); ++term) {
      const auto sum = std::bit_cast<double>(rows[index][kFirstTermColumn + term]);
      result.losses.Add(term, sum, step.counts[index][term]);
      finite = finite && std::isfinite(sum);
    }
    result.examples += std::ssize(step.ids[index]);
    if (!finite) std::ranges::copy(step.ids[index], std::back_inserter(result.suspects));
    if (rows[index][kFlagColumn] != 0)
      std::ranges::copy(step.ids[index], std::back_inserter(overflowed));
  }
  for (int64_t row = std::ssize(step.plan); const auto kind : kVotes)
    result.votes.*kind = rows[row++][kFlagColumn] > 0;
  if (!result.suspects.empty()) return false;
  result.suspects = std::move(overflowed);
  return true;
}

void StepRunner::Skip(const Step& step, bool losses_are_finite, StepResult& result) {
  result.skipped = true;
  result.lowers_loss_scale = ScalesLoss() && losses_are_finite && loss_scale_.AfterOverflow();
  if (!result.lowers_loss_scale) ++skipped_in_a_row_;
  if (!result.suspects.empty()) return;
  // A floating-point sum does not show which micro-batch spoiled it.
  for (const std::vector<std::string>& ids : step.ids)
    std::ranges::copy(ids, std::back_inserter(result.suspects));
}

absl::Status StepRunner::CheckSkips(const StepResult& last) const {
  if (skipped_in_a_row_ < options_.max_skipped_steps) return absl::OkStatus();
  return absl::AbortedError(absl::StrCat(
      skipped_in_a_row_,
      " steps in a row had gradients that were not finite or too large, the last among ",
      QuotedList(last.suspects), "; look at those, or try a lower --learning_rate",
      ScalesLoss() ? " or --precision=bf16" : ""));
}

Json StepRunner::State() const {
  return {{"position", position_},
          {"updater", updater_.State()},
          {"epoch_losses", epoch_losses_.State()},
          {"loss_scale", loss_scale_},
          {"skipped_in_a_row", skipped_in_a_row_}};
}

void StepRunner::Restore(const Json& state) {
  position_ = state.at("position");
  updater_.Restore(state.at("updater"));
  epoch_losses_.Restore(state.at("epoch_losses"));
  loss_scale_ = state.at("loss_scale");
  skipped_in_a_row_ = state.at("skipped_in_a_row");
}

}  // namespace lockstep
