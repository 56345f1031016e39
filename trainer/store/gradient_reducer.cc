#include "trainer/store/gradient_reducer.h"

#include "base/status.h"

namespace lockstep {
namespace {

int64_t BucketSize(const at::Tensor& wire, const ReducerOptions& options, int ranks) {
  if (options.bucket_bytes() == 0) return wire.numel();
  const int64_t unit = kernels::kBlockSize * (options.shards ? ranks : 1);
  return std::max<int64_t>(1, options.bucket_bytes() / (wire.element_size() * unit)) * unit;
}

}  // namespace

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
      sums_(options.reduction == Reduction::kBf16
                ? at::zeros_like(parameters.weights)
                : communicator.Allocate(
                      parameters.weights.numel(),
                      options.reduction == Reduction::kExact ? at::kLong : at::kFloat)),
      wire_(options.reduction == Reduction::kBf16
                ? communicator.Allocate(sums_.numel(), at::kBFloat16)
                : sums_),
      bucket_size_(BucketSize(wire_, options, communicator.size())),
      shard_(options.shards ? Shard(sums_.numel(), bucket_size_, communicator)
                            : Shard(sums_.numel())),
      latest_passes_(parameters.entries.size()) {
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
  AddHeldGradients();
}

void GradientReducer::Accept(size_t index) {
  const FlatParameters::Entry& entry = parameters_.entries[index];
  const at::Tensor gradient = std::exchange(entry.parameter.mutable_grad(), at::Tensor());
  if (!gradient.defined()) return;
  CHECK_LT(latest_passes_[index], pass_) << entry.name << " got two gradients from one micro-batch";
  // The first contribution overwrites the last step's sum, which saves clearing the buffer.
  const bool overwrite = std::exchange(latest_passes_[index], pass_) < first_pass_of_step_;
  held_.push_back({gradient, sums_.narrow(0, entry.begin, gradient.numel()), overwrite});
  held_elements_ += gradient.numel();
  // On the CPU, while they are still in the cache.
  if (held_elements_ >= (sums_.is_cpu() ? 1 << 14 : 1 << 22)) AddHeldGradients();
  if (!is_last_pass_) return;
  while (complete_parameters_ < latest_passes_.size() &&
         latest_passes_[complete_parameters_] == pass_) {
    SendBucketsBefore(parameters_.entries[complete_parameters_++].end);
  }
}

void GradientReducer::AddHeldGradients() {
  if (options_.reduction == Reduction::kExact) {
    kernels::AddAsIntegers(held_, loss_scale_, micro_batches_, overflow_);
  } else {
    kernels::AddAsFloats(held_, loss_scale_);
  }
  held_.clear();
  held_elements_ = 0;
}

void GradientReducer::SendBucketsBefore(int64_t end) {
  while (sent_elements_ < end) {
    const int64_t size = std::min(bucket_size_, sums_.numel() - sent_elements_);
    if (sent_elements_ + size > end) return;
    if (!held_.empty()) AddHeldGradients();
    const at::Tensor bucket = wire_.narrow(0, sent_elements_, size);
    if (!wire_.is_same(sums_)) bucket.copy_(sums_.narrow(0, sent_elements_, size));
    sent_.push_back(options_.shards ? communicator_.StartReduceScatter(bucket)
                                    : communicator_.StartAllReduce(bucket));
    sent_elements_ += size;
  }
}

absl::StatusOr<GradientSum> GradientReducer::Finish() {
  for (size_t index = 0; const FlatParameters::Entry& entry : parameters_.entries) {
    if (latest_passes_[index++] < first_pass_of_step_)
      sums_.slice(0, entry.begin, entry.end).zero_();
  }
  SendBucketsBefore(sums_.numel());
  for (const auto& bucket : sent_) RETURN_IF_ERROR(bucket->Wait());
  if (!wire_.is_same(sums_)) sums_.copy_(wire_);
  sent_.clear();
  sent_elements_ = 0;
  complete_parameters_ = 0;
  is_last_pass_ = false;
  first_pass_of_step_ = pass_ + 1;
  return GradientSum{sums_,
                     options_.reduction == Reduction::kExact ? 1 / kernels::kIntegerScale : 1};
}

absl::Status GradientReducer::LendBuffer(absl::FunctionRef<absl::Status(const at::Tensor&)> body) {
  if (shard_.is_whole()) return body(at::Tensor());
  absl::Status status = body(sums_.view(at::kFloat));
  // No step writes the padding.
  sums_.zero_();
  return status;
}

}  // namespace lockstep
