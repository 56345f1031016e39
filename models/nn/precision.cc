#include "models/nn/precision.h"

namespace lockstep {

Choices<Precision> TrainingPrecisions() {
  using enum Precision;
  return {{"fp32", kFp32}, {"tf32", kTf32}, {"bf16", kBf16}, {"fp16", kFp16}};
}

Choices<Precision> EvaluationPrecisions() {
  Choices<Precision> choices = TrainingPrecisions();
  choices.emplace_back("int8", Precision::kInt8);
  return choices;
}

std::string NameOf(Precision precision) {
  return EvaluationPrecisions()[static_cast<int>(precision)].first;
}

at::ScalarType TypeOf(Precision precision) {
  if (precision == Precision::kBf16) return at::kBFloat16;
  return precision == Precision::kFp16 ? at::kHalf : at::kFloat;
}

PrecisionScope::PrecisionScope(Precision precision, const torch::nn::Module& module)
    : precision_(precision) {
  if (precision == Precision::kTf32) at::globalContext().setAllowTF32CuBLAS(true);
  if (TypeOf(precision) != at::kFloat) casts_.emplace(module.parameters(), TypeOf(precision));
  if (precision == Precision::kInt8) int8_.emplace(module.parameters());
}

PrecisionScope::~PrecisionScope() {
  if (precision_ == Precision::kTf32) at::globalContext().setAllowTF32CuBLAS(false);
}

void PrecisionScope::ForgetCasts() {
  if (casts_) casts_->Forget();
}

}  // namespace lockstep
