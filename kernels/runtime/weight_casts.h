// 16-bit copies of fp32 weights. Autocast's own cache cannot hold them: a cast that it made without
// gradients would be used again where they are needed.
#pragma once

#include <map>
#include <mutex>
#include <span>

#include "third_party/torch.h"

namespace lockstep::kernels {

// While it lives, Cast converts each buffer that holds some of these weights only once. The trainer
// keeps all trained weights in one buffer. At most one object exists at a time, for all threads.
class WeightCasts {
 public:
  WeightCasts(std::span<const at::Tensor> weights, at::ScalarType type);
  WeightCasts(const WeightCasts&) = delete;
  WeightCasts& operator=(const WeightCasts&) = delete;
  ~WeightCasts();

  // Drops the copies, as the weights have changed.
  void Forget();

  // Returns the values of any tensor in `type`, outside autograd. Do not write to the result.
  static at::Tensor Cast(const at::Tensor& tensor, at::ScalarType type);

 private:
  struct Buffer {
    at::Tensor whole;
    at::Tensor copy;  // Undefined until it is needed.
  };

  const at::ScalarType type_;
  std::mutex mutex_;
  std::map<const c10::StorageImpl*, Buffer> buffers_;
};

}  // namespace lockstep::kernels
