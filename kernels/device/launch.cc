#include "kernels/device/launch.h"

#include <thread>

#include "kernels/runtime/threads.h"

namespace lockstep::device {

void RunOnCpu(kernels::Path path, int64_t groups,
              absl::FunctionRef<void(int64_t, int64_t, const CpuLane&)> body) {
  if (path != kernels::Path::kDeviceCode) {
    return kernels::ForEachPart(
        groups, CeilDivide(groups, 4L * at::get_num_threads()),
        [&](int64_t first, int64_t count) { body(first, first + count, {}); });
  }
  constexpr int kThreads = 3;
  std::barrier barrier(kThreads);
  std::array<std::jthread, kThreads> threads;
  for (int lane = 0; lane < kThreads; ++lane)
    threads[lane] = std::jthread(body, 0, groups, CpuLane{lane, kThreads, &barrier});
}

Floats FloatsOf(const at::Tensor& tensor) {
  if (!tensor.defined()) return {};
  CHECK(tensor.is_contiguous());
  return RowsOf(tensor);
}

Floats RowsOf(const at::Tensor& tensor) {
  CHECK(tensor.dim() == 0 || HasDenseRows(tensor));
  if (tensor.scalar_type() == at::kBFloat16) return {tensor.data_ptr(), Floats::Type::kBf16};
  if (tensor.scalar_type() == at::kHalf) return {tensor.data_ptr(), Floats::Type::kFp16};
  return {tensor.data_ptr<float>(), Floats::Type::kFp32};
}

}  // namespace lockstep::device
