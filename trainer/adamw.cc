#include "trainer/adamw.h"

#include <cmath>

#include "kernels/adamw.h"

namespace lockstep {

AdamW::AdamW(const FlatParameters& parameters, const AdamWOptions& options)
    : options_(options),
      weights_(parameters.weights),
      mean_(at::zeros_like(weights_)),
      variance_(at::zeros_like(weights_)) {
  for (const FlatParameters::Entry& entry : parameters.entries) {
    const double decay = entry.parameter.dim() > 1 ? options.weight_decay : 0;
    if (runs_.empty() || runs_.back().weight_decay != decay)
      runs_.push_back({entry.begin, entry.end, decay});
    runs_.back().end = entry.end;
  }
}

void AdamW::Update(const GradientSum& gradient, double clipping, double learning_rate) {
  ++updates_;
  kernels::AdamWFactors factors{
      .gradient_scale = gradient.unit * clipping,
      .beta1 = static_cast<float>(options_.beta1),
      .beta2 = static_cast<float>(options_.beta2),
      .one_minus_beta1 = static_cast<float>(1 - options_.beta1),
      .one_minus_beta2 = static_cast<float>(1 - options_.beta2),
      .epsilon = static_cast<float>(options_.epsilon),
      .step_size = static_cast<float>(learning_rate / (1 - std::pow(options_.beta1, updates_))),
      .inverse_root_correction =
          static_cast<float>(1 / std::sqrt(1 - std::pow(options_.beta2, updates_)))};
  for (const Run& run : runs_) {
    factors.decay = static_cast<float>(1 - learning_rate * run.weight_decay);
    const auto part = [&](const at::Tensor& flat) { return flat.slice(0, run.begin, run.end); };
    kernels::AdamWUpdate(part(gradient.values), factors, part(weights_), part(mean_),
                         part(variance_));
  }
}

}  // namespace lockstep
