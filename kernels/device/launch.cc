#include "kernels/device/launch.h"

#include <thread>

namespace lockstep::device {

void RunOnCpu(kernels::Path path, absl::FunctionRef<void(const CpuLane&)> body) {
  if (path != kernels::Path::kDeviceCode) return body({});
  constexpr int kThreads = 3;
  std::barrier barrier(kThreads);
  std::array<std::jthread, kThreads> threads;
  for (int lane = 0; lane < kThreads; ++lane)
    threads[lane] = std::jthread(body, CpuLane{lane, kThreads, &barrier});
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
