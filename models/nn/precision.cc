#include "models/nn/precision.h"

namespace lockstep {

Choices<Precision> PrecisionNames() {
  using enum Precision;
  return {{"fp32", kFp32}, {"tf32", kTf32}, {"bf16", kBf16}, {"fp16", kFp16}};
}

std::string NameOf(Precision precision) {
  return PrecisionNames()[static_cast<int>(precision)].first;
}

at::ScalarType TypeOf(Precision precision) {
  if (precision == Precision::kBf16) return at::kBFloat16;
  return precision == Precision::kFp16 ? at::kHalf : at::kFloat;
}

PrecisionScope::PrecisionScope(Precision precision, const torch::nn::Module& module)
    : precision_(precision) {
  if (precision == Precision::kTf32) at::globalContext().setAllowTF32CuBLAS(true);
  if (TypeOf(precision) != at::kFloat) casts_.emplace(module.parameters(), TypeOf(precision));
}

PrecisionScope::~PrecisionScope() {
  if (precision_ == Precision::kTf32) at::globalContext().setAllowTF32CuBLAS(false);
}

void PrecisionScope::ForgetCasts() {
  if (casts_) casts_->Forget();
}

}  // namespace lockstep
