// A layer's weight on the CPU, in the form that the precision asks for.
#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>

#include "kernels/simd/int8.h"
#include "kernels/simd/product.h"
#include "third_party/torch.h"

namespace lockstep::kernels {

// While it lives, this thread's layers multiply in int8 on the CPU. The given weights must not
// change meanwhile, as each is rounded and packed only once.
class Int8Scope {
 public:
  explicit Int8Scope(std::span<const at::Tensor> weights);
  Int8Scope(const Int8Scope&) = delete;
  Int8Scope& operator=(const Int8Scope&) = delete;
  ~Int8Scope();

  // Returns null outside a scope.
  static std::shared_ptr<const simd::Int8Weight> Packed(const at::Tensor& weight);

 private:
  std::set<const c10::StorageImpl*> lasting_;
  // A key has the address and the number of rows.
  std::map<std::pair<const void*, int64_t>, std::shared_ptr<const simd::Int8Weight>> packed_;
};

// The weight is a contiguous [output, input], in fp32 or in 16 bits.
class WeightMatrix {
 public:
  WeightMatrix(at::Tensor weight, simd::Multiplier multiply, bool allows_int8 = true);

  // out = addend + x weight^T
  void Apply(simd::Matrix x, simd::Addend addend, simd::OutMatrix out) const;

  bool is_int8() const { return packed_ != nullptr; }
  // Returns one output for one row of inputs, without rounding to int8.
  float OutputInFp32(const float* x, int64_t output) const;

 private:
  at::Tensor weight_;
  simd::Multiplier multiply_;
  std::shared_ptr<const simd::Int8Weight> packed_;
};

// out = x weight, which is the gradient of a layer's input.
void MultiplyByWeight(simd::Multiplier multiply, simd::Matrix x, const at::Tensor& weight,
                      simd::OutMatrix out);

}  // namespace lockstep::kernels
