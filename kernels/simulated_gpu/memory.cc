#include "kernels/simulated_gpu/memory.h"

#include <absl/base/no_destructor.h>
#include <c10/core/CachingDeviceAllocator.h>
#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <map>
#include <mutex>

#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

constexpr uint64_t kDeviceTag = uint64_t{0x5a5a} << 48;
constexpr size_t kAlignment = 512;  // As in LibTorch's allocator for CUDA.

uint64_t WordOf(const void* address) { return std::bit_cast<uint64_t>(address); }
void* Retagged(const void* address) { return std::bit_cast<void*>(WordOf(address) ^ kDeviceTag); }

// Live allocations, by the host's address. Any thread may use it.
class Blocks {
 public:
  void* Add(size_t bytes, at::Device device) {
    void* address = std::aligned_alloc(kAlignment, (bytes / kAlignment + 1) * kAlignment);
    TORCH_CHECK(address != nullptr, "the simulated GPU is out of memory");
    const std::scoped_lock lock(mutex_);
    blocks_.emplace(WordOf(address), Block{bytes, device});
    peak_bytes_ = std::max<int64_t>(peak_bytes_, bytes_ += bytes);
    return address;
  }

  void Remove(void* address) {
    const std::scoped_lock lock(mutex_);
    bytes_ -= blocks_.extract(WordOf(address)).mapped().bytes;
    std::free(address);
  }

  std::optional<at::Device> DeviceOf(uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto after = blocks_.upper_bound(address);
    if (after == blocks_.begin()) return std::nullopt;
    const auto& [start, block] = *std::prev(after);
    return address <= start + block.bytes ? std::optional(block.device) : std::nullopt;
  }

  int64_t bytes() const { return bytes_; }
  int64_t peak_bytes() const { return peak_bytes_; }

 private:
  struct Block {
    size_t bytes;
    at::Device device;
  };

  std::mutex mutex_;
  std::map<uint64_t, Block> blocks_;
  std::atomic<int64_t> bytes_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
};

Blocks& DeviceBlocks() {
  static absl::NoDestructor<Blocks> blocks;
  return *blocks;
}

Blocks& PinnedBlocks() {
  static absl::NoDestructor<Blocks> blocks;
  return *blocks;
}

struct DeviceMemory final : c10::DeviceAllocator {
  c10::DataPtr allocate(size_t bytes) override {
    UseGpu();
    const at::Device device(at::kCUDA, CurrentDevice());
    void* host = std::memset(DeviceBlocks().Add(bytes, device), 0xff, bytes);
    return {Retagged(host), host, [](void* address) { DeviceBlocks().Remove(address); }, device};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    std::memcpy(Retagged(to), Retagged(from), bytes);
  }

  // A caching allocator reserves at least the most that was ever in use.
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex) override {
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.reserved_bytes[0].current = DeviceBlocks().peak_bytes();
    return stats;
  }
  bool initialized() override { return true; }
  void emptyCache(c10::MempoolId_t) override {}
  void recordStream(const c10::DataPtr&, c10::Stream) override {}
  void resetAccumulatedStats(c10::DeviceIndex) override {}
  void resetPeakStats(c10::DeviceIndex) override {}
};

struct PinnedMemory final : c10::Allocator {
  c10::DataPtr allocate(size_t bytes) override {
    UseGpu();
    void* host = PinnedBlocks().Add(bytes, at::kCPU);
    return {host, host, [](void* address) { PinnedBlocks().Remove(address); }, at::kCPU};
  }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }
};

// Heaps, stacks and programs lie in this range. Sizes and pairs of floats do not.
bool IsHostAddress(uint64_t word) {
  if (word < uint64_t{1} << 45 || word >= uint64_t{1} << 47) return false;
  unsigned char is_resident = 0;
  return mincore(std::bit_cast<void*>(word - word % getpagesize()), 1, &is_resident) == 0;
}

}  // namespace

c10::DeviceIndex& CurrentDevice() {
  thread_local c10::DeviceIndex current = 0;
  return current;
}

bool StartGpu() {
  static const pid_t first_user = getpid();
  return first_user == getpid();
}

void UseGpu() {
  TORCH_CHECK(StartGpu(),
              "the simulated GPU was used before a fork, so this process cannot use it");
}

c10::Allocator* DeviceAllocator() {
  static absl::NoDestructor<DeviceMemory> memory;
  return memory.get();
}

c10::Allocator* PinnedAllocator() {
  static absl::NoDestructor<PinnedMemory> memory;
  return memory.get();
}

bool IsPinned(const void* address) { return PinnedBlocks().DeviceOf(WordOf(address)).has_value(); }

int64_t BytesInUse() { return DeviceBlocks().bytes(); }

at::Tensor HostView(const at::Tensor& tensor) {
  if (!tensor.defined() || !tensor.is_cuda()) return tensor;
  UseGpu();
  const c10::Storage& storage = tensor.storage();
  c10::DataPtr memory(
      Retagged(storage.data()), new c10::Storage(storage),
      [](void* kept) { delete static_cast<c10::Storage*>(kept); }, at::kCPU);
  at::Tensor view = at::detail::make_tensor<c10::TensorImpl>(
      c10::Storage({}, storage.nbytes(), std::move(memory), at::getCPUAllocator(),
                   /*resizable=*/true),
      c10::DispatchKeySet(c10::DispatchKey::CPU), tensor.dtype());
  view.unsafeGetTensorImpl()->set_sizes_and_strides(tensor.sizes(), tensor.strides(),
                                                    tensor.storage_offset());
  view._set_conj(tensor.is_conj());
  view._set_neg(tensor.is_neg());
  return view;
}

at::Tensor DeviceCopy(const at::Tensor& tensor, at::Device device) {
  if (!tensor.defined()) return tensor;
  at::Tensor copy = at::empty_like(tensor, tensor.options().device(device));
  HostView(copy).copy_(tensor);
  return copy;
}

void TranslateAddresses(std::span<uint64_t> words, at::Device device, const char* kernel) {
  for (uint64_t& word : words) {
    TORCH_CHECK(!IsHostAddress(word), "the kernel ", kernel, " was given host memory");
    const std::optional<at::Device> owner = DeviceBlocks().DeviceOf(word ^ kDeviceTag);
    if (!owner) {
      TORCH_CHECK(!IsHostAddress(word ^ kDeviceTag), "the kernel ", kernel,
                  " was given freed memory");
      continue;
    }
    TORCH_CHECK(*owner == device, "the kernel ", kernel, " runs on ", device,
                " and was given memory of ", *owner);
    word ^= kDeviceTag;
  }
}

}  // namespace lockstep::simulated_gpu
