#include "kernels/runtime/threads.h"

#include <ATen/TensorIterator.h>

#include <atomic>

#include "third_party/torch.h"

namespace lockstep::kernels {

void ForEachPart(int64_t size, int64_t part, absl::FunctionRef<void(int64_t, int64_t)> body) {
  std::atomic<int64_t> next = 0;
  const auto take_parts = [&] {
    for (int64_t first = 0; (first = next.fetch_add(part)) < size;)
      body(first, std::min(part, size - first));
  };
  if (size <= part || at::get_num_threads() == 1) return take_parts();
  // at::parallel_for would need this program to link the OpenMP library that LibTorch was built
  // with. An iterator reaches the same threads.
  const at::Tensor one_for_each = at::empty({at::get_num_threads()}, at::kByte);
  at::TensorIteratorConfig()
      .add_const_input(one_for_each)
      .build()
      .for_each([&](char**, const int64_t*, int64_t) { take_parts(); }, /*grain_size=*/1);
}

void ForEachPartOfRows(int64_t rows, int64_t width,
                       absl::FunctionRef<void(int64_t, int64_t)> body) {
  constexpr int64_t kNumbersInPart = 1 << 13;
  ForEachPart(rows, std::max<int64_t>(kNumbersInPart / std::max<int64_t>(width, 1), 1), body);
}

}  // namespace lockstep::kernels
