// The one file that is compiled to PTX.
#include "kernels/device/all_work.h"

namespace lockstep::device {

// Returns the value of the lane whose index in the warp differs from this one's in the bit `gap`.
inline uint32_t Exchange(uint32_t value, int gap) {
  return __nvvm_shfl_sync_bfly_i32(0xffffffff, value, gap, kTeamSize - 1);
}
inline float Exchange(float value, int gap) {
  return __builtin_bit_cast(float, Exchange(__builtin_bit_cast(uint32_t, value), gap));
}
inline double Exchange(double value, int gap) {
  const auto bits = __builtin_bit_cast(uint64_t, value);
  const uint64_t high = Exchange(static_cast<uint32_t>(bits >> 32), gap);
  return __builtin_bit_cast(double, high << 32 | Exchange(static_cast<uint32_t>(bits), gap));
}

struct GpuTeam {
  int index() const { return __nvvm_read_ptx_sreg_tid_x() % kTeamSize; }
  int count() const { return kTeamSize; }

  auto Reduce(int64_t size, auto value, const auto& combine, const auto& term) const {
    Share(*this, 0, size, [&](int64_t i) { value = combine(value, term(i)); });
    for (int gap = kTeamSize / 2; gap > 0; gap /= 2) value = combine(value, Exchange(value, gap));
    return value;
  }
};

struct GpuLane {
  int index() const { return __nvvm_read_ptx_sreg_tid_x(); }
  int count() const { return kLanes; }
  void Sync() const { __syncthreads(); }

  void ShareRows(int64_t group, int64_t rows, const auto& body) const {
    const int64_t row = group * kRowsInGroup + index() / kTeamSize;
    if (row < rows) body(row, GpuTeam());
  }
};

#define LOCKSTEP_ENTRY_POINT(Work)                                                   \
  extern "C" [[clang::nvptx_kernel, gnu::flatten]] void Run##Work(const Work work) { \
    work(__nvvm_read_ptx_sreg_ctaid_x(), GpuLane());                                 \
  }

LOCKSTEP_FOR_EACH_WORK(LOCKSTEP_ENTRY_POINT)

}  // namespace lockstep::device
