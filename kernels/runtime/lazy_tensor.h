// A lazy tensor has a shape, a type and a device, but has memory only while an operation uses it.
// That is how a rank can name a weight that lies on other ranks, and how a file can be written from
// more tensors than fit in memory. LibTorch's operators and our kernels take it like any other.
#pragma once

#include <absl/status/statusor.h>

#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "third_party/torch.h"

namespace lockstep::kernels {

// Where a lazy tensor's values are between operations.
class Lender {
 public:
  virtual ~Lender() = default;

  // Returns them as a dense tensor that is not lazy. An error is thrown as a StatusError.
  virtual absl::StatusOr<at::Tensor> Lend() = 0;
  // Gets that tensor back if an operation has written to it.
  virtual void Keep(const at::Tensor& values) = 0;
};

// Its views are lazy too.
at::Tensor MakeLazy(at::IntArrayRef sizes, const at::TensorOptions& options,
                    std::unique_ptr<Lender> lender);

// Returns a lazy tensor on the CPU whose values are computed again for each operation. It cannot be
// written to.
at::Tensor Computed(at::IntArrayRef sizes, at::ScalarType type,
                    std::function<absl::StatusOr<at::Tensor>()> compute);

bool IsLazy(const at::Tensor& tensor);

// While it lives, the lazy ones among the tensors have their memory, so that code may take their
// addresses.
class Presence {
 public:
  enum class Use { kRead, kWrite };

  Presence() = default;
  explicit Presence(std::span<const at::Tensor> tensors, Use use = Use::kRead) : Presence() {
    for (const at::Tensor& tensor : tensors) Add(tensor, use);
  }
  Presence(const Presence&) = delete;
  Presence& operator=(const Presence&) = delete;
  ~Presence();

  void Add(const at::Tensor& tensor, Use use = Use::kRead);

 private:
  std::vector<c10::Storage> storages_;
};

}  // namespace lockstep::kernels
