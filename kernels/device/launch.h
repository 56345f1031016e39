// Runs a piece of device code (work.h) where its tensors lie.
#pragma once

#include <absl/functional/function_ref.h>

#include <barrier>

#include "kernels/device/accelerator.h"
#include "kernels/device/work.h"
#include "kernels/runtime/path.h"

namespace lockstep::device {

struct CpuTeam {
  int index() const { return 0; }
  int count() const { return 1; }

  template <typename Value>
  Value Reduce(int64_t size, Value start, const auto& combine, const auto& term) const {
    std::array<Value, kTeamSize> values;
    values.fill(start);
    for (int64_t i = 0; i < size; ++i)
      values[i % kTeamSize] = combine(values[i % kTeamSize], term(i));
    for (int gap = kTeamSize / 2; gap > 0; gap /= 2) {
      for (int i = 0; i < gap; ++i) values[i] = combine(values[i], values[i + gap]);
    }
    return values[0];
  }
};

struct CpuLane {
  int index() const { return lane; }
  int count() const { return lanes; }
  void Sync() const {
    if (barrier != nullptr) barrier->arrive_and_wait();
  }
  void ShareRows(int64_t group, int64_t rows, const auto& body) const {
    Share(*this, group * kRowsInGroup, Min((group + 1) * kRowsInGroup, rows),
          [&](int64_t row) { body(row, CpuTeam()); });
  }

  int lane = 0;
  int lanes = 1;
  std::barrier<>* barrier = nullptr;
};

// Calls body(first, end, lane) for ranges of the groups. With Path::kDeviceCode each of a few lanes
// has a thread, as on a GPU. Otherwise there is one lane, and the rank's threads share the groups.
void RunOnCpu(kernels::Path path, int64_t groups,
              absl::FunctionRef<void(int64_t first, int64_t end, const CpuLane&)> body);

template <typename Work>
void RunOnOneLane(const void* work, int64_t groups) {
  for (int64_t group = 0; group < groups; ++group)
    (*static_cast<const Work*>(work))(group, CpuLane());
}

template <typename Work>
void Launch(const Work& work, int64_t groups, at::Device device, kernels::Path path) {
  static_assert(std::is_trivially_copyable_v<Work> && sizeof work <= 4096);
  if (groups == 0) return;
  if (device.is_cuda())
    return TheAccelerator().Launch({Work::kName, &work, sizeof work, groups, RunOnOneLane<Work>},
                                   device);
  RunOnCpu(path, groups, [&](int64_t first, int64_t end, const CpuLane& lane) {
    for (int64_t group = first; group < end; ++group) work(group, lane);
  });
}

// Of a contiguous tensor, or null for an undefined one.
Floats FloatsOf(const at::Tensor& tensor);

// For work that takes strides, only the last dimension has to be contiguous.
inline bool HasDenseRows(const at::Tensor& tensor) {
  return tensor.size(-1) == 1 || tensor.stride(-1) == 1;
}
inline at::Tensor WithDenseRows(const at::Tensor& tensor) {
  return HasDenseRows(tensor) ? tensor : tensor.contiguous();
}
Floats RowsOf(const at::Tensor& tensor);

}  // namespace lockstep::device
