#include "trainer/store/replicated_store.h"

#include "eval/replicas.h"
#include "trainer/store/gradient_taps.h"

namespace lockstep {
namespace {

using Entry = FlatParameters::Entry;

int64_t BucketSize(const at::Tensor& wire, const StoreOptions& options, int ranks) {
  if (options.bucket_bytes() == 0) return wire.numel();
  const int64_t unit = kernels::kBlockSize * (options.shards_optimizer ? ranks : 1);
  return std::max<int64_t>(1, options.bucket_bytes() / (wire.element_size() * unit)) * unit;
}

// During a rank's last pass, each bucket of the sums is sent, in order, as soon as it is complete.
class ReplicatedStore final : public ParameterStore {
 public:
  ReplicatedStore(torch::nn::Module& module, Communicator& communicator,
                  const StoreOptions& options)
      : module_(module),
        communicator_(communicator),
        parameters_(
            FlatParameters::Whole(module, options.shards_optimizer ? &communicator : nullptr)),
        sums_(options.reduction == Reduction::kBf16
                  ? at::zeros_like(parameters_.weights)
                  : communicator.Allocate(
                        parameters_.weights.numel(),
                        options.reduction == Reduction::kExact ? at::kLong : at::kFloat)),
        wire_(options.reduction == Reduction::kBf16
                  ? communicator.Allocate(sums_.numel(), at::kBFloat16)
                  : sums_),
        bucket_size_(BucketSize(wire_, options, communicator.size())),
        shard_(options.shards_optimizer ? Shard(sums_.numel(), bucket_size_, communicator)
                                        : Shard(sums_.numel())),
        latest_passes_(parameters_.entries.size()),
        taps_(parameters_, std::bind_front(&ReplicatedStore::Accept, this)) {}

  const FlatParameters& parameters() const override { return parameters_; }
  const Shard& shard() const override { return shard_; }

  void BeginStep(const Summation& summation) override {
    summation_ = summation;
    first_pass_of_step_ = pass_ + 1;
    is_last_pass_ = false;
    complete_parameters_ = 0;
    sent_elements_ = 0;
  }

  void Backward(const at::Tensor& loss, int64_t micro_batch, bool last) override {
    CHECK(!is_last_pass_) << "a backward pass after the step's last";
    ++pass_;
    micro_batch_ = micro_batch;
    is_last_pass_ = last;
    summation_.Backward(loss);
    AddHeldGradients();
  }

  absl::StatusOr<GradientSum> FinishStep() override {
    for (size_t index = 0; const Entry& entry : parameters_.entries) {
      if (latest_passes_[index++] < first_pass_of_step_) entry.SpanIn(sums_).zero_();
    }
    SendBucketsBefore(sums_.numel());
    for (const auto& bucket : sent_) RETURN_IF_ERROR(bucket->Wait());
    sent_.clear();
    if (!wire_.is_same(sums_)) sums_.copy_(wire_);
    return GradientSum{sums_};
  }

  absl::StatusOr<at::Tensor> SquaredNorm(const GradientSum& sum) override {
    return shard_.SquaredNorm(sum.values);
  }

  absl::Status Publish() override { return shard_.Complete(parameters_.weights); }

  // Shards are gathered in the memory of the sums as far as they fit, so that a checkpoint takes no
  // further memory.
  absl::Status WithWhole(const NamedTensors& vectors, TensorsUser body) override {
    const int64_t size = parameters_.weights.numel();
    const at::Tensor room = sums_.view(at::kFloat);
    std::vector<std::pair<at::Tensor, at::Tensor>> gathered;
    NamedTensors tensors;
    for (const auto& [kind, vector] : vectors) {
      at::Tensor whole = vector;
      if (vector.numel() < size) {
        const int64_t start = std::ssize(gathered) * size;
        whole = start < room.numel() ? room.narrow(0, start, size) : room.new_empty({size});
        for (const Shard::Span& span : shard_.spans()) span.In(whole).copy_(span.InPacked(vector));
        RETURN_IF_ERROR(shard_.Complete(whole));
        gathered.emplace_back(vector, whole);
      }
      for (const Entry& entry : parameters_.entries)
        tensors[absl::StrCat(kind, ".", entry.name)] = entry.In(whole);
    }
    RETURN_IF_ERROR(body(tensors));
    for (const auto& [vector, whole] : gathered) {
      for (const Shard::Span& span : shard_.spans()) span.InPacked(vector).copy_(span.In(whole));
    }
    // No step writes the padding.
    if (!gathered.empty()) sums_.zero_();
    return absl::OkStatus();
  }

  std::vector<at::Tensor> Wholes(const std::string&, const at::Tensor& vector) override {
    std::vector<at::Tensor> wholes;
    wholes.reserve(parameters_.entries.size());
    for (const Entry& entry : parameters_.entries) wholes.push_back(entry.In(vector));
    return wholes;
  }

  absl::Status CheckReplicas() override { return CheckSameWeights(module_, communicator_); }

 private:
  void Accept(size_t index, const at::Tensor& gradient) {
    const Entry& entry = parameters_.entries[index];
    CHECK_LT(latest_passes_[index], pass_)
        << entry.name << " got two gradients from one micro-batch";
    // The first contribution overwrites the last step's sum, which saves clearing the buffer.
    const bool overwrite = std::exchange(latest_passes_[index], pass_) < first_pass_of_step_;
    held_.push_back({gradient, sums_.narrow(0, entry.begin, gradient.numel()), overwrite});
    held_elements_ += gradient.numel();
    // On the CPU, they are added while they are still in the cache.
    if (held_elements_ >= (sums_.is_cpu() ? 1 << 14 : 1 << 22)) AddHeldGradients();
    if (!is_last_pass_) return;
    while (complete_parameters_ < latest_passes_.size() &&
           latest_passes_[complete_parameters_] == pass_) {
      SendBucketsBefore(parameters_.entries[complete_parameters_++].end);
    }
  }

  void AddHeldGradients() {
    summation_.Add(held_, micro_batch_);
    held_.clear();
    held_elements_ = 0;
  }

  void SendBucketsBefore(int64_t end) {
    while (sent_elements_ < end) {
      const int64_t size = std::min(bucket_size_, sums_.numel() - sent_elements_);
      if (sent_elements_ + size > end) return;
      AddHeldGradients();
      const at::Tensor bucket = wire_.narrow(0, sent_elements_, size);
      if (!wire_.is_same(sums_)) bucket.copy_(sums_.narrow(0, sent_elements_, size));
      sent_.push_back(shard_.is_whole() ? communicator_.StartAllReduce(bucket)
                                        : communicator_.StartReduceScatter(bucket));
      sent_elements_ += size;
    }
  }

  const torch::nn::Module& module_;
  Communicator& communicator_;
  const FlatParameters parameters_;
  const at::Tensor sums_;
  const at::Tensor wire_;      // This tensor is sent. It is the sums, or their copy in bf16.
  const int64_t bucket_size_;  // It counts elements.
  const Shard shard_;

  Summation summation_;
  // Backward passes are numbered from 1 over the whole run.
  int64_t pass_ = 0;
  int64_t first_pass_of_step_ = 1;
  // For each parameter, it holds the latest pass that reached it.
  std::vector<int64_t> latest_passes_;
  int64_t micro_batch_ = 0;
  bool is_last_pass_ = false;
  // Gradients are added several at a time, as each addition costs a GPU a launch.
  std::vector<kernels::Contribution> held_;
  int64_t held_elements_ = 0;
  size_t complete_parameters_ = 0;  // So many parameters at the front of the buffer are complete.
  int64_t sent_elements_ = 0;
  std::vector<std::unique_ptr<Collective>> sent_;
  const GradientTaps taps_;
};

}  // namespace

std::unique_ptr<ParameterStore> MakeReplicatedStore(torch::nn::Module& module,
                                                    Communicator& communicator,
                                                    const StoreOptions& options) {
  return std::make_unique<ReplicatedStore>(module, communicator, options);
}

}  // namespace lockstep
