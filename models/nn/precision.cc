#include "models/nn/precision.h"

#include "base/text/choice.h"

namespace lockstep {

absl::StatusOr<Precision> ParsePrecision(std::string_view flag, std::string_view name) {
  using enum Precision;
  return ParseChoice<Precision>(flag, name,
                                {{NameOf(kFp32), kFp32},
                                 {NameOf(kTf32), kTf32},
                                 {NameOf(kBf16), kBf16},
                                 {NameOf(kFp16), kFp16}});
}

std::string_view NameOf(Precision precision) {
  return std::array{"fp32", "tf32", "bf16", "fp16"}[static_cast<int>(precision)];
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
