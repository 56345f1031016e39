// The precision of a model's matrix products. Weights, losses and sums of gradients stay in fp32.
#pragma once

#include "base/setting.h"
#include "kernels/runtime/weight_casts.h"
#include "kernels/runtime/weight_matrix.h"
#include "third_party/torch.h"

namespace lockstep {

enum class Precision {
  kFp32,
  kTf32,  // The tensors stay in fp32, and a GPU rounds the factors of each product to 10 bits.
  kBf16,
  kFp16,
  kInt8,  // It is for evaluation on the CPU.
};

Choices<Precision> TrainingPrecisions();
Choices<Precision> EvaluationPrecisions();
std::string NameOf(Precision precision);

// Returns the type to give Autocast.
at::ScalarType TypeOf(Precision precision);

// Prepares the whole process for passes in a precision, during which the weights do not change.
// It allows TF32 if that is asked for, and has each weight cast only once. Each forward pass also
// needs an Autocast on its own thread.
class PrecisionScope {
 public:
  PrecisionScope(Precision precision, const torch::nn::Module& module);
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;
  ~PrecisionScope();

  // Call it if the weights may have changed after all.
  void ForgetCasts();

 private:
  const Precision precision_;
  std::optional<kernels::WeightCasts> casts_;
  std::optional<kernels::Int8Scope> int8_;
};

}  // namespace lockstep
