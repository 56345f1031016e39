#include "kernels/runtime/lazy_tensor.h"

#include <torch/library.h>

#include <mutex>

#include "base/status.h"
#include "base/status_error.h"

namespace lockstep::kernels {
namespace {

// LibTorch leaves this key to other projects. It comes after autograd and autocast, so the backward
// pass reaches it too, and before the device's kernels.
constexpr c10::DispatchKey kLazyKey = c10::DispatchKey::Fake;

class LazyStorage final : public c10::StorageImpl {
 public:
  LazyStorage(int64_t bytes, at::Device device, std::unique_ptr<Lender> lender)
      : StorageImpl({}, bytes, {nullptr, device}, /*allocator=*/nullptr, /*resizable=*/false),
        lender_(std::move(lender)) {}

  static LazyStorage& Of(const c10::Storage& storage) {
    return dynamic_cast<LazyStorage&>(*storage.unsafeGetStorageImpl());
  }

  void Enter(Presence::Use use) {
    const std::scoped_lock lock(mutex_);
    if (users_ == 0) {
      const at::NoGradGuard no_grad;
      absl::StatusOr<at::Tensor> values = lender_->Lend();
      ThrowIfError(values.status());
      values_ = *std::move(values);
      CHECK(values_.is_contiguous() && values_.nbytes() == nbytes() && !IsLazy(values_));
      set_data_ptr_noswap({values_.data_ptr(), device()});
    }
    ++users_;
    is_written_ = is_written_ || use == Presence::Use::kWrite;
  }

  void Leave() {
    const std::scoped_lock lock(mutex_);
    if (--users_ > 0) return;
    const at::NoGradGuard no_grad;
    if (std::exchange(is_written_, false)) lender_->Keep(values_);
    set_data_ptr_noswap({nullptr, device()});
    values_.reset();
  }

 private:
  const std::unique_ptr<Lender> lender_;
  std::mutex mutex_;  // An operator may call others from several threads.
  int users_ = 0;
  bool is_written_ = false;
  at::Tensor values_;
};

class Computer final : public Lender {
 public:
  explicit Computer(std::function<absl::StatusOr<at::Tensor>()> compute)
      : compute_(std::move(compute)) {}

  absl::StatusOr<at::Tensor> Lend() override {
    ASSIGN_OR_RETURN(const at::Tensor values, compute_());
    return IsLazy(values) ? values.clone() : values.contiguous();
  }
  void Keep(const at::Tensor&) override { LOG(FATAL) << "a computed tensor was written to"; }

 private:
  const std::function<absl::StatusOr<at::Tensor>()> compute_;
};

void RunWithValues(const c10::OperatorHandle& op, c10::DispatchKeySet keys,
                   torch::jit::Stack* stack) {
  const std::vector<c10::Argument>& arguments = op.schema().arguments();
  Presence presence;
  for (size_t i = stack->size() - arguments.size(); const c10::Argument& argument : arguments) {
    const c10::IValue& value = (*stack)[i++];
    const c10::AliasInfo* alias = argument.alias_info();
    // A view needs no values. An operator that may copy after all, such as reshape, calls another.
    if (alias != nullptr && !alias->isWrite()) continue;
    const Presence::Use use = alias != nullptr ? Presence::Use::kWrite : Presence::Use::kRead;
    for (const c10::IValue& each : value.isList() ? value.toListRef() : c10::ArrayRef(value)) {
      if (each.isTensor()) presence.Add(each.toTensor(), use);
    }
  }
  op.redispatchBoxed(keys & c10::DispatchKeySet(c10::DispatchKeySet::FULL_AFTER, kLazyKey), stack);
}

TORCH_LIBRARY_IMPL(_, Fake, library) {
  library.fallback(torch::CppFunction::makeFromBoxedFunction<&RunWithValues>());
}

}  // namespace

at::Tensor MakeLazy(at::IntArrayRef sizes, const at::TensorOptions& options,
                    std::unique_ptr<Lender> lender) {
  const int64_t bytes = c10::multiply_integers(sizes) * options.dtype().itemsize();
  at::Tensor tensor = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage(c10::make_intrusive<LazyStorage>(bytes, options.device(), std::move(lender))),
      c10::DispatchKeySet({options.computeDispatchKey(), kLazyKey}), options.dtype());
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

at::Tensor Computed(at::IntArrayRef sizes, at::ScalarType type,
                    std::function<absl::StatusOr<at::Tensor>()> compute) {
  return MakeLazy(sizes, type, std::make_unique<Computer>(std::move(compute)));
}

bool IsLazy(const at::Tensor& tensor) { return tensor.key_set().has(kLazyKey); }

void Presence::Add(const at::Tensor& tensor, Use use) {
  if (!IsLazy(tensor)) return;
  LazyStorage::Of(tensor.storage()).Enter(use);
  storages_.push_back(tensor.storage());
}

Presence::~Presence() {
  for (const c10::Storage& storage : storages_) LazyStorage::Of(storage).Leave();
}

}  // namespace lockstep::kernels
