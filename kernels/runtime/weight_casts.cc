#include "kernels/runtime/weight_casts.h"

#include "kernels/runtime/lazy_tensor.h"

namespace lockstep::kernels {
namespace {

std::atomic<WeightCasts*> current = nullptr;

}  // namespace

WeightCasts::WeightCasts(std::span<const at::Tensor> weights, at::ScalarType type) : type_(type) {
  for (const at::Tensor& weight : weights) {
    const c10::Storage& storage = weight.storage();
    // Copies of lazy weights would add up to the whole model.
    if (IsLazy(weight) || weight.scalar_type() != at::kFloat ||
        buffers_.contains(storage.unsafeGetStorageImpl()))
      continue;
    const auto size = static_cast<int64_t>(storage.nbytes() / sizeof(float));
    buffers_[storage.unsafeGetStorageImpl()].whole = weight.detach().as_strided({size}, {1}, 0);
  }
  CHECK(current.exchange(this) == nullptr);
}

WeightCasts::~WeightCasts() { current = nullptr; }

void WeightCasts::Forget() {
  const std::scoped_lock lock(mutex_);
  for (auto& [storage, buffer] : buffers_) buffer.copy.reset();
}

at::Tensor WeightCasts::Cast(const at::Tensor& tensor, at::ScalarType type) {
  WeightCasts* casts = current;
  const c10::StorageImpl* storage = tensor.storage().unsafeGetStorageImpl();
  if (casts == nullptr || casts->type_ != type || !casts->buffers_.contains(storage))
    return tensor.detach().to(type);
  const std::scoped_lock lock(casts->mutex_);
  Buffer& buffer = casts->buffers_.at(storage);
  if (!buffer.copy.defined()) buffer.copy = buffer.whole.to(type);
  return buffer.copy.as_strided(tensor.sizes(), tensor.strides(), tensor.storage_offset());
}

}  // namespace lockstep::kernels
