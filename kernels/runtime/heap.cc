#include "kernels/runtime/heap.h"

#include <absl/base/no_destructor.h>
#include <c10/core/CPUAllocator.h>
#include <c10/core/alignment.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cstdint>
#include <cstdlib>

namespace lockstep {
namespace {

// The heap up to here has been offered huge pages. Null: none are wanted.
std::atomic<uint8_t*> advised_end = nullptr;

// A huge page takes one fault in place of 512, which shortens the first steps.
void AdviseNewHeap() {
  uint8_t* const from = advised_end;
  auto* const end = static_cast<uint8_t*>(sbrk(0));
  if (from == nullptr || end <= from) return;
  uint8_t* const page = from - reinterpret_cast<uintptr_t>(from) % getpagesize();
  madvise(page, end - page, MADV_HUGEPAGE);
  advised_end = end;
}

// glibc's posix_memalign cannot put a tensor into the hole that one of the same size has left, so
// the heap would grow far beyond what is in use. malloc can, and this aligns its blocks.
class TensorAllocator final : public c10::Allocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    if (bytes == 0) return {nullptr, nullptr, Free, c10::kCPU};
    auto* block = static_cast<uint8_t*>(std::malloc(bytes + c10::gAlignment));
    TORCH_CHECK(block != nullptr, "out of memory for a tensor of ", bytes, " bytes");
    AdviseNewHeap();
    const uint8_t gap = c10::gAlignment - reinterpret_cast<uintptr_t>(block) % c10::gAlignment;
    block[gap - 1] = gap;
    return {block + gap, block + gap, Free, c10::kCPU};
  }

  c10::DeleterFnPtr raw_deleter() const override { return Free; }
  void copy_data(void* to, const void* from, size_t bytes) const override {
    default_copy_data(to, from, bytes);
  }

 private:
  static void Free(void* data) {
    if (auto* first = static_cast<uint8_t*>(data)) std::free(first - first[-1]);
  }
};

// Before main, because oneDNN frees a block with whichever allocator is set by then.
const bool installed = [] {
  // Its spare bytes would hide small overruns.
  if (__has_feature(address_sanitizer)) return false;
  static absl::NoDestructor<TensorAllocator> allocator;
  c10::SetCPUAllocator(allocator.get());
  return true;
}();

}  // namespace

void KeepFreedMemory() {
  mallopt(M_MMAP_MAX, 0);
  mallopt(M_TRIM_THRESHOLD, -1);
  mallopt(M_TOP_PAD, 32 << 20);
  advised_end = static_cast<uint8_t*>(sbrk(0));
}

int64_t HeapBytes() {
  const struct mallinfo usage = mallinfo();
  return static_cast<uint32_t>(usage.uordblks) + static_cast<uint32_t>(usage.hblkhd);
}

}  // namespace lockstep
