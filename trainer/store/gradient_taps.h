#pragma once

#include <functional>

#include "trainer/store/flat_parameters.h"

namespace lockstep {

// While it lives, it takes each parameter's gradient as soon as a backward pass has completed it,
// so the parameters' grad() stays empty.
class GradientTaps {
 public:
  using Receiver = std::function<void(size_t entry, const at::Tensor& gradient)>;

  GradientTaps(const FlatParameters& parameters, const Receiver& receiver)
      : parameters_(parameters) {
    for (size_t index = 0; const FlatParameters::Entry& entry : parameters.entries) {
      torch::autograd::impl::set_post_acc_grad_hooks(entry.parameter,
                                                     std::make_unique<Tap>(receiver, index++));
    }
  }
  GradientTaps(const GradientTaps&) = delete;
  GradientTaps& operator=(const GradientTaps&) = delete;
  ~GradientTaps() {
    for (const FlatParameters::Entry& entry : parameters_.entries)
      torch::autograd::impl::set_post_acc_grad_hooks(entry.parameter, nullptr);
  }

 private:
  struct Tap final : torch::autograd::PostAccumulateGradHook {
    Tap(Receiver receiver, size_t entry) : receiver(std::move(receiver)), entry(entry) {}

    void operator()(const at::Tensor& parameter) override {
      const at::Tensor gradient = std::exchange(parameter.mutable_grad(), at::Tensor());
      if (gradient.defined()) receiver(entry, gradient);
    }

    Receiver receiver;
    size_t entry;
  };

  const FlatParameters& parameters_;
};

}  // namespace lockstep
