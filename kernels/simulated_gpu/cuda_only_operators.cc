// Each computes in fp32 and rounds once, as CUDA's kernels for 16-bit types do. That is also far
// faster than the CPU's own 16-bit products.
#include <ATen/native/transformers/attention.h>

#include "kernels/simulated_gpu/memory.h"
#include "kernels/simulated_gpu/operators.h"
#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

using at::Tensor;
using std::optional;
using FourTensors = std::tuple<Tensor, Tensor, Tensor, Tensor>;

// Counts an operator whose defined inputs must have the device and the type of the first.
void Begin(const char* name, std::initializer_list<Tensor> inputs) {
  CountOperator(name);
  const Tensor& first = *inputs.begin();
  for (const Tensor& input : inputs) {
    if (!input.defined()) continue;
    TORCH_CHECK(input.device() == first.device(), "mixed devices: ", name, " has tensors on ",
                first.device(), " and ", input.device());
    TORCH_CHECK(input.dtype() == first.dtype(), name, " has tensors of ", first.dtype(), " and ",
                input.dtype());
  }
}

Tensor Wide(const Tensor& x) {
  return HostView(x).to(at::promote_types(x.scalar_type(), at::kFloat));
}

Tensor Like(const Tensor& model, const Tensor& values) {
  return DeviceCopy(values.to(model.scalar_type()), model.device());
}

void AddProducts(torch::Library& library) {
  library.impl("mm", [](const Tensor& a, const Tensor& b) {
    Begin("mm", {a, b});
    return Like(a, Wide(a).mm(Wide(b)));
  });
  library.impl("mm.dtype", [](const Tensor& a, const Tensor& b, at::ScalarType type) {
    Begin("mm", {a, b});
    TORCH_CHECK(type == a.scalar_type() || (type == at::kFloat && a.element_size() == 2));
    return DeviceCopy(Wide(a).mm(Wide(b)).to(type), a.device());
  });
  library.impl("bmm", [](const Tensor& a, const Tensor& b) {
    Begin("bmm", {a, b});
    return Like(a, Wide(a).bmm(Wide(b)));
  });
  library.impl("addmm", [](const Tensor& addend, const Tensor& a, const Tensor& b,
                           const at::Scalar& beta, const at::Scalar& alpha) {
    Begin("addmm", {a, b, addend});
    return Like(a, Wide(addend).addmm(Wide(a), Wide(b), beta, alpha));
  });
}

// CUDA's softmax can widen fp16 by itself, which the CPU's refuses to do.
template <auto Forward, auto Backward>
void AddSoftmax(torch::Library& library, const char* name) {
  library.impl(name, [](const Tensor& x, int64_t dimension, bool widens) {
    Begin("softmax", {x});
    const Tensor result = Forward(Wide(x), dimension, false);
    return widens ? DeviceCopy(result, x.device()) : Like(x, result);
  });
  library.impl(absl::StrCat(name, "_backward_data").c_str(),
               [](const Tensor& given, const Tensor& out, int64_t dimension, at::ScalarType type) {
                 Begin("softmax_backward", {given, out});
                 const Tensor wide = Wide(out);
                 return DeviceCopy(
                     Backward(Wide(given), wide, dimension, wide.scalar_type()).to(type),
                     out.device());
               });
}

void AddRmsNorm(torch::Library& library) {
  library.impl("_fused_rms_norm", [](const Tensor& x, at::IntArrayRef,
                                     const optional<Tensor>& weight, optional<double> epsilon) {
    Begin("rms_norm", {x, weight.value()});
    const Tensor scale = (Wide(x).square().mean(-1, true) + epsilon.value()).rsqrt();
    return std::tuple(Like(x, Wide(x) * scale * Wide(*weight)), DeviceCopy(scale, x.device()));
  });
  library.impl("_fused_rms_norm_backward",
               [](const Tensor& given, const Tensor& x, at::IntArrayRef, const Tensor& scale,
                  const optional<Tensor>& weight, std::array<bool, 2>) {
                 Begin("rms_norm_backward", {given, x, weight.value()});
                 const Tensor normed = Wide(x) * Wide(scale);
                 const Tensor of_normed = Wide(given) * Wide(*weight);
                 const Tensor along = normed * (of_normed * normed).mean(-1, true);
                 return std::tuple(Like(x, (of_normed - along) * Wide(scale)),
                                   Like(x, (Wide(given) * normed).sum_to_size(weight->sizes())));
               });
}

bool HasAlignedRows(const Tensor& x) {
  const auto is_aligned = [&](int64_t elements) { return elements * x.element_size() % 16 == 0; };
  return x.stride(3) == 1 && is_aligned(x.storage_offset()) &&
         std::ranges::all_of(std::array{0, 1, 2},
                             [&](int i) { return x.size(i) == 1 || is_aligned(x.stride(i)); });
}

int64_t ChooseAttention(const Tensor& queries, const Tensor&, const Tensor&,
                        const optional<Tensor>&, double, bool, optional<double>, bool) {
  const bool fits = queries.size(3) * queries.element_size() % 16 == 0;
  return static_cast<int64_t>(fits ? at::SDPBackend::efficient_attention : at::SDPBackend::math);
}

double ScaleOf(const Tensor& queries, optional<double> scale) {
  return scale.value_or(1 / std::sqrt(queries.size(3)));
}

Tensor AttentionWeights(const Tensor& queries, const Tensor& keys, const Tensor& bias, bool causal,
                        optional<double> scale) {
  Tensor scores = Wide(queries).matmul(Wide(keys).mT()) * ScaleOf(queries, scale);
  if (bias.defined()) scores += Wide(bias);
  if (causal) scores += at::full(scores.sizes().slice(2), -INFINITY).triu(1);
  return scores.softmax(3);
}

// The fused kernels write [sequence, place, head, channel], and return a transposed view.
Tensor ByPlace(const Tensor& model, const Tensor& values) {
  return Like(model, values.transpose(1, 2).contiguous()).transpose(1, 2);
}

FourTensors Attend(const Tensor& queries, const Tensor& keys, const Tensor& values,
                   const optional<Tensor>& given_bias, bool for_backward, double dropout,
                   bool causal, optional<double> scale) {
  const Tensor bias = given_bias.value_or(Tensor());
  Begin("attention", {queries, keys, values, bias});
  TORCH_CHECK(dropout == 0, "fused attention would draw its dropout from LibTorch's generator");
  for (const Tensor& x : {queries, keys, values, bias})
    TORCH_CHECK(!x.defined() || HasAlignedRows(x), "fused attention needs aligned rows");
  const Tensor out = AttentionWeights(queries, keys, bias, causal, scale).matmul(Wide(values));
  const Tensor log_sums = queries.new_empty({for_backward ? 1 : 0}, at::kFloat);
  return {ByPlace(queries, out), log_sums, at::empty({}, at::kLong), at::empty({}, at::kLong)};
}

FourTensors AttendBackward(const Tensor& given, const Tensor& queries, const Tensor& keys,
                           const Tensor& values, const Tensor& bias, const Tensor&,
                           const Tensor& log_sums, const Tensor&, const Tensor&, double,
                           std::array<bool, 4> wanted, bool causal, optional<double> scale) {
  Begin("attention_backward", {given, queries, keys, values, bias});
  TORCH_CHECK(log_sums.numel() > 0, "fused attention fails if only its bias needs a gradient");
  const Tensor weights = AttentionWeights(queries, keys, bias, causal, scale);
  const Tensor of_weights = Wide(given).matmul(Wide(values).mT());
  const Tensor of_scores = weights * (of_weights - (of_weights * weights).sum(3, true));
  const Tensor of_products = of_scores * ScaleOf(queries, scale);
  return {ByPlace(queries, of_products.matmul(Wide(keys))),
          ByPlace(queries, of_products.mT().matmul(Wide(queries))),
          ByPlace(queries, weights.mT().matmul(Wide(given))),
          wanted[3] ? Like(bias, of_scores) : Tensor()};
}

}  // namespace

void AddCudaOnlyOperators(torch::Library& library) {
  AddProducts(library);
  AddSoftmax<at::_softmax, at::_softmax_backward_data>(library, "_softmax");
  AddSoftmax<at::_log_softmax, at::_log_softmax_backward_data>(library, "_log_softmax");
  AddRmsNorm(library);
  library.impl("_use_cudnn_ctc_loss", [](const Tensor&, const Tensor&, at::IntArrayRef,
                                         at::IntArrayRef, int64_t) { return false; });
  at::native::_fused_sdp_choice_stub.set_cuda_dispatch_ptr(ChooseAttention);
  library.impl("_scaled_dot_product_efficient_attention", Attend);
  library.impl("_scaled_dot_product_efficient_attention_backward", AttendBackward);
}

}  // namespace lockstep::simulated_gpu
