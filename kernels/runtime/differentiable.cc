#include "kernels/runtime/differentiable.h"

#include "kernels/runtime/lazy_tensor.h"

namespace lockstep::kernels {
namespace {

using torch::autograd::AutogradContext;

struct BackwardPass : torch::CustomClassHolder {
  std::function<Tensors(const at::Tensor&, const Tensors&)> run;
  std::vector<size_t> tracked;  // The inputs that need gradients.
  Tensors lazy_inputs;
};

struct Kernel : torch::autograd::Function<Kernel> {
  static at::Tensor forward(AutogradContext* context, at::TensorList,
                            absl::FunctionRef<at::Tensor(Tensors&)> run,
                            const c10::intrusive_ptr<BackwardPass>& pass) {
    Tensors saved;
    at::Tensor output = run(saved);
    context->save_for_backward(std::move(saved));
    context->saved_data["pass"] = c10::IValue::make_capsule(pass);
    return output;
  }

  static Tensors backward(AutogradContext* context, const Tensors& gradients) {
    const auto& pass = static_cast<BackwardPass&>(*context->saved_data["pass"].toCapsule());
    const Tensors saved = context->get_saved_variables();
    const Presence weights(pass.lazy_inputs);
    Tensors all = pass.run(gradients[0], saved);
    // The last two arguments of `forward` have none.
    Tensors wanted(pass.tracked.size() + 2);
    for (size_t i = 0; i < pass.tracked.size(); ++i) wanted[i] = std::move(all[pass.tracked[i]]);
    return wanted;
  }
};

}  // namespace

at::Tensor Differentiable(const Tensors& inputs, absl::FunctionRef<at::Tensor(Tensors&)> forward,
                          std::function<Tensors(const at::Tensor&, const Tensors&)> backward) {
  const auto pass = c10::make_intrusive<BackwardPass>();
  pass->run = std::move(backward);
  for (const at::Tensor& input : inputs) {
    if (IsLazy(input)) pass->lazy_inputs.push_back(input.tensor_data());
  }
  const Presence weights(pass->lazy_inputs);
  Tensors tracked;
  for (size_t i = 0; i < inputs.size() && at::GradMode::is_enabled(); ++i) {
    if (!inputs[i].defined() || !inputs[i].requires_grad()) continue;
    tracked.push_back(inputs[i]);
    pass->tracked.push_back(i);
  }
  if (!tracked.empty()) return Kernel::apply(at::TensorList(tracked), forward, pass);
  Tensors unused;
  return forward(unused);
}

}  // namespace lockstep::kernels
