// Sums the gradients of a step's micro-batches over all ranks.
#pragma once

#include <absl/status/statusor.h>

#include <cmath>
#include <memory>
#include <vector>

#include "base/setting.h"
#include "comm/communicator.h"
#include "kernels/update/gradient_sum.h"
#include "trainer/store/flat_parameters.h"
#include "trainer/store/shard.h"

namespace lockstep {

enum class Reduction {
  kExact,  // Integer sums give the same bits on any number of ranks.
  kFp32,   // It sends half the bytes, without that promise.
  kBf16,   // It sends a quarter of the bytes. Each rank still adds its own micro-batches in fp32.
};

struct ReducerOptions {
  Reduction reduction = Reduction::kExact;
  double bucket_mb = 10;
  // Each rank gets the sums of its own shard only. The parameters are laid out for that.
  bool shards = false;

  int64_t bucket_bytes() const { return std::llround(bucket_mb * (1 << 20)); }

  SettingGroup Settings() {
    using enum Reduction;
    return {
        "Numerics",
        {{"reduction", OneOf(reduction, {{"exact", kExact}, {"fp32", kFp32}, {"bf16", kBf16}}),
          "How gradients are summed: exact (the same bits on any number of ranks), fp32 or bf16."},
         {"bucket_mb", InRange(bucket_mb, 0, 1e6),
          "MiB of gradient sums in each collective. 0: all in one.", Setting::kFreeOnResume},
         {"shard_optimizer", shards,
          "Each rank keeps the optimizer's state for its share of the weights alone. That saves "
          "memory, and with exact sums changes no bit.",
          Setting::kFreeOnResume}}};
  }
};

// The step's gradient is values * unit, laid out like the flat weights. It is valid in the shard.
struct GradientSum {
  at::Tensor values;  // They are int64 or fp32.
  double unit;

  // Returns the gradient for a view of the values, as a new fp32 tensor.
  at::Tensor Of(const at::Tensor& view) const {
    return view.to(at::kDouble).mul_(unit).to(at::kFloat);
  }
};

// For each step, call Backward for each micro-batch of this rank (there may be none), then Finish.
// While it lives it takes the parameters' gradients as they arise, so their grad() stays empty.
class GradientReducer {
 public:
  // A step may have at most `micro_batches`, on all ranks together.
  GradientReducer(const FlatParameters& parameters, Communicator& communicator,
                  const ReducerOptions& options, int micro_batches);
  GradientReducer(const GradientReducer&) = delete;
  GradientReducer& operator=(const GradientReducer&) = delete;
  ~GradientReducer();

  // Adds the gradient of `loss`. During the rank's `last` pass each bucket is sent, in order, as
  // soon as it is complete. Sets the int64 scalar `overflow` to 1 if an exact sum cannot hold it.
  // The pass runs on loss * loss_scale, and each gradient is unscaled before it is added.
  void Backward(const at::Tensor& loss, bool last, const at::Tensor& overflow,
                double loss_scale = 1);

  // Sends the remaining buckets and waits for all. The sum is valid until the next Backward.
  absl::StatusOr<GradientSum> Finish();

  const Shard& shard() const { return shard_; }

  // Between steps, it lends the sums' memory to `body` as an fp32 vector. Only shards need that.
  absl::Status LendBuffer(absl::FunctionRef<absl::Status(const at::Tensor&)> body);

 private:
  class Hook;

  void Accept(size_t index);
  void AddHeldGradients();
  void SendBucketsBefore(int64_t end);

  const FlatParameters& parameters_;
  Communicator& communicator_;
  const ReducerOptions options_;
  const int micro_batches_;
  const at::Tensor sums_;
  const at::Tensor wire_;      // This tensor is sent. It is the sums, or their copy in bf16.
  const int64_t bucket_size_;  // It counts elements.
  const Shard shard_;

  // Backward passes are numbered from 1 over the whole run.
  int64_t pass_ = 0;
  int64_t first_pass_of_step_ = 1;
  // For each parameter, it holds the latest pass that reached it.
  std::vector<int64_t> latest_passes_;
  bool is_last_pass_ = false;
  at::Tensor overflow_;
  double loss_scale_ = 1;
  // Gradients are added several at a time, as each addition costs a GPU a launch.
  std::vector<kernels::Contribution> held_;
  int64_t held_elements_ = 0;
  size_t complete_parameters_ = 0;  // So many parameters at the front of the buffer are complete.
  int64_t sent_elements_ = 0;
  std::vector<std::unique_ptr<Collective>> sent_;
};

}  // namespace lockstep
