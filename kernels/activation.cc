#include "kernels/activation.h"

#include "kernels/device/element_work.h"
#include "kernels/device/launch.h"
#include "kernels/dropout.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"

namespace lockstep::kernels {
namespace {

using enum Activation;

// It keeps only its two inputs for the backward pass.
at::Tensor GatedSilu(const at::Tensor& x, const at::Tensor& gate) {
  const auto forward = [&](Tensors& saved) {
    saved = {x, gate};
    return at::silu(x).mul_(gate);
  };
  return Differentiable({x, gate}, forward, [](const at::Tensor& given, const Tensors& saved) {
    return Tensors{at::silu_backward(given * saved[1], saved[0]), at::silu(saved[0]).mul_(given)};
  });
}

at::Tensor PlainActivation(Activation activation, const at::Tensor& x, const at::Tensor& gate) {
  if (activation == kSilu && gate.defined()) return GatedSilu(x, gate);
  at::Tensor active = activation == kRelu      ? at::relu(x)
                      : activation == kSilu    ? at::silu(x)
                      : activation == kSigmoid ? at::sigmoid(x)
                                               : at::gelu(x, activation == kGelu ? "none" : "tanh");
  if (!gate.defined()) return active;
  // In pretrained models, this product passes fp16's largest number.
  return (active.scalar_type() == at::kHalf ? active.to(at::kFloat) : active) * gate;
}

// Returns the output, or with `given` the gradient. Both tensors are contiguous.
at::Tensor OnDevice(Activation activation, const at::Tensor& x, const at::Tensor& given,
                    simd::DropoutMask mask, Path path) {
  using device::FloatsOf;
  at::Tensor out = at::empty_like(x);
  device::Launch(device::Activate{FloatsOf(x), FloatsOf(given), FloatsOf(out), x.numel(), mask,
                                  activation == kRelu},
                 device::ElementGroups(x.numel()), x.device(), path);
  return out;
}

// Calls body(first, inputs) for the parts of x and the gate, which are contiguous.
void ForEachPartOf(Activation activation, const at::Tensor& x, const at::Tensor& gate,
                   simd::DropoutMask mask,
                   absl::FunctionRef<void(int64_t, const simd::ActivationInputs&)> body) {
  ForEachPartOfRows(x.numel(), 1, [&](int64_t first, int64_t count) {
    body(first, {activation, In(x) + first, count, gate.defined() ? In(gate) + first : nullptr,
                 MaskFrom(mask, first)});
  });
}

at::Tensor Output(Activation activation, const at::Tensor& x, const at::Tensor& gate,
                  simd::DropoutMask mask) {
  at::Tensor out = at::empty_like(x);
  ForEachPartOf(activation, x, gate, mask, [&](int64_t first, const simd::ActivationInputs& in) {
    simd::Activate(in, Out(out) + first);
  });
  return out;
}

Tensors Gradients(Activation activation, const at::Tensor& x, const at::Tensor& gate,
                  simd::DropoutMask mask, const at::Tensor& given) {
  const at::Tensor of_x = at::empty_like(x);
  const at::Tensor of_gate = gate.defined() ? at::empty_like(x) : at::Tensor();
  ForEachPartOf(activation, x, gate, mask, [&](int64_t first, const simd::ActivationInputs& in) {
    simd::ActivationGradients(in, In(given) + first, Out(of_x) + first,
                              gate.defined() ? Out(of_gate) + first : nullptr);
  });
  return {of_x, of_gate};
}

// Calls body(row, inputs) for each row of a contiguous matrix.
void ForEachGluRow(const at::Tensor& x,
                   absl::FunctionRef<void(int64_t, const simd::ActivationInputs&)> body) {
  const simd::Matrix rows = Rows(x);
  const int64_t half = rows.columns / 2;
  ForEachPartOfRows(rows.rows, rows.columns, [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row)
      body(row, {kSigmoid, rows.at(row, half), half, rows.at(row, 0)});
  });
}

}  // namespace

at::Tensor ActivateAndDrop(Activation activation, const at::Tensor& x, const at::Tensor& gate,
                           double rate, RandomKey key, Path path) {
  const bool is_gated = gate.defined();
  const bool on_device =
      UsesDeviceCode(path, x) && !is_gated && (activation == kRelu || activation == kSilu);
  if (!on_device && !(UsesVectorCode(path, x) && (!is_gated || UsesVectorCode(path, gate))))
    return Dropout(PlainActivation(activation, x, gate), rate, key, path);
  const simd::DropoutMask mask = MakeMask(x.numel(), rate, key);
  const bool keeps_output = activation == kRelu && !is_gated;
  const auto forward = [&](Tensors& saved) {
    saved = {x.contiguous(), is_gated ? gate.contiguous() : gate};
    at::Tensor out = on_device ? OnDevice(activation, saved[0], {}, mask, path)
                               : Output(activation, saved[0], saved[1], mask);
    if (keeps_output) saved[0] = out;
    return out;
  };
  const auto backward = [=](const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor given = gradient.contiguous();
    if (on_device) return Tensors{OnDevice(activation, saved[0], given, mask, path)};
    // The output shows which elements were dropped.
    const simd::DropoutMask needed = keeps_output ? simd::DropoutMask{.scale = mask.scale} : mask;
    return Gradients(activation, saved[0], saved[1], needed, given);
  };
  return Differentiable({x, gate}, forward, backward);
}

at::Tensor Glu(const at::Tensor& x, Path path) {
  if (!UsesVectorCode(path, x)) return at::glu(x);
  const auto forward = [&](Tensors& saved) {
    saved = {x.contiguous()};
    at::Tensor out = at::empty({x.size(0), x.size(1) / 2}, at::kFloat);
    ForEachGluRow(saved[0], [rows = AsMatrix(out)](int64_t row, const simd::ActivationInputs& in) {
      simd::Activate(in, rows.at(row, 0));
    });
    return out;
  };
  const auto backward = [](const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor given = gradient.contiguous();
    const at::Tensor of_x = at::empty_like(saved[0]);
    ForEachGluRow(saved[0], [from = Rows(given), to = AsMatrix(of_x)](
                                int64_t row, const simd::ActivationInputs& in) {
      simd::ActivationGradients(in, from.at(row, 0), to.at(row, in.size), to.at(row, 0));
    });
    return Tensors{of_x};
  };
  return Differentiable({x}, forward, backward);
}

}  // namespace lockstep::kernels
