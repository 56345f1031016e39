#include "trainer/gradient_reducer.h"

#include <numeric>

#include "base/status.h"
#include "kernels/gradient_sum.h"

namespace lockstep {

using kernels::kBlockSize;

double GradientSum::Norm() const {
  const at::Tensor squares = kernels::BlockSquares(values).cpu();
  const auto* first = squares.const_data_ptr<double>();
  return unit * std::sqrt(std::accumulate(first, first + squares.numel(), 0.0));
}

at::Tensor GradientSum::Of(const FlatParameters::Entry& entry) const {
  return entry.In(values).to(at::kDouble).mul_(unit).to(at::kFloat);
}

class GradientReducer::Hook final : public torch::autograd::PostAccumulateGradHook {
 public:
  Hook(GradientReducer& reducer, size_t index) : reducer_(reducer), index_(index) {}
  void operator()(const at::Tensor&) override { reducer_.Accept(index_); }

 private:
  GradientReducer& reducer_;
  size_t index_;
};

GradientReducer::GradientReducer(const FlatParameters& parameters, Communicator& communicator,
                                 const ReducerOptions& options, int micro_batches)
    : parameters_(parameters),
      communicator_(communicator),
      options_(options),
      micro_batches_(micro_batches),
      sums_(at::zeros_like(parameters.weights,
                           options.reduction == Reduction::kExact ? at::kLong : at::kFloat)),
      bucket_size_(sums_.numel()),
      latest_passes_(parameters.entries.size()) {
  if (options.bucket_bytes > 0) {
    const int64_t element_bytes = options.reduction == Reduction::kBf16 ? 2 : sums_.element_size();
    bucket_size_ =
        std::max<int64_t>(1, options.bucket_bytes / (element_bytes * kBlockSize)) * kBlockSize;
  }
  for (size_t index = 0; index < parameters.entries.size(); ++index) {
    torch::autograd::impl::set_post_acc_grad_hooks(parameters.entries[index].parameter,
                                                   std::make_unique<Hook>(*this, index));
  }
}

GradientReducer::~GradientReducer() {
  for (const FlatParameters::Entry& entry : parameters_.entries) {
    torch::autograd::impl::set_post_acc_grad_hooks(entry.parameter, nullptr);
  }
}

void GradientReducer::Backward(const at::Tensor& loss, bool last, const at::Tensor& overflow,
                               double loss_scale) {
  CHECK(!is_last_pass_) << "a backward pass after the step's last";
  ++pass_;
  is_last_pass_ = last;
  overflow_ = overflow;
  loss_scale_ = loss_scale;
  (loss_scale == 1 ? loss : loss * loss_scale).backward();
}

void GradientReducer::Accept(size_t index) {
  const FlatParameters::Entry& entry = parameters_.entries[index];
  const at::Tensor gradient = std::exchange(entry.parameter.mutable_grad(), at::Tensor());
  if (!gradient.defined()) return;
  CHECK_LT(latest_passes_[index], pass_) << entry.name << " got two gradients from one micro-batch";
  if (loss_scale_ != 1) gradient.mul_(1 / loss_scale_);
  // The first contribution overwrites the last step's sum, which saves clearing the buffer.
  const bool overwrite = std::exchange(latest_passes_[index], pass_) < first_pass_of_step_;
  const at::Tensor sums = sums_.narrow(0, entry.begin, gradient.numel());
  if (options_.reduction == Reduction::kExact) {
    kernels::AddAsIntegers(gradient, micro_batches_, overwrite, sums, overflow_);
  } else {
    overwrite ? sums.view_as(gradient).copy_(gradient) : sums.view_as(gradient).add_(gradient);
  }
  if (!is_last_pass_) return;
  while (complete_parameters_ < latest_passes_.size() &&
         latest_passes_[complete_parameters_] == pass_) {
    SendBucketsBefore(parameters_.entries[complete_parameters_++].end);
  }
}

void GradientReducer::SendBucketsBefore(int64_t end) {
  while (sent_elements_ < end) {
    const int64_t size = std::min(bucket_size_, sums_.numel() - sent_elements_);
    if (sent_elements_ + size > end) return;
    const at::Tensor sums = sums_.narrow(0, sent_elements_, size);
    const at::Tensor wire = options_.reduction == Reduction::kBf16 ? sums.to(at::kBFloat16) : sums;
    sent_.push_back({sums, wire, communicator_.StartAllReduce(wire)});
    sent_elements_ += size;
  }
}

absl::StatusOr<GradientSum> GradientReducer::Finish() {
  for (size_t index = 0; const FlatParameters::Entry& entry : parameters_.entries) {
    if (latest_passes_[index++] < first_pass_of_step_)
      sums_.slice(0, entry.begin, entry.end).zero_();
  }
  SendBucketsBefore(sums_.numel());
  for (const SentBucket& bucket : sent_) {
    RETURN_IF_ERROR(bucket.collective->Wait());
    if (!bucket.wire.is_same(bucket.sums)) bucket.sums.copy_(bucket.wire);
  }
  sent_.clear();
  sent_elements_ = 0;
  complete_parameters_ = 0;
  is_last_pass_ = false;
  first_pass_of_step_ = pass_ + 1;
  return GradientSum{sums_,
                     options_.reduction == Reduction::kExact ? 1 / kernels::kIntegerScale : 1};
}

}  // namespace lockstep
