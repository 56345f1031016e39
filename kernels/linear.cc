#include "kernels/linear.h"

#include "kernels/choose_tokens.h"
#include "kernels/dropout.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/lazy_tensor.h"
#include "kernels/runtime/weight_casts.h"
#include "kernels/runtime/weight_matrix.h"
#include "kernels/simd/processor.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

// A GPU sums a 16-bit product in fp32, and can return that sum without rounding it.
at::Tensor ProductAs(at::ScalarType type, const at::Tensor& a, const at::Tensor& b) {
  return a.is_cuda() && a.scalar_type() != type ? at::mm(a, b, type) : a.mm(b).to(type);
}

// Unlike autocast's own, it casts no weight that WeightCasts has, and on a GPU no gradient.
at::Tensor LinearWithCasts(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias) {
  const at::ScalarType type = ProductType(x);
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.to(type);
    const at::Tensor matrix = WeightCasts::Cast(weight, type);
    // A 16-bit or lazy weight is cast again in the backward pass, so that no copy of the model is
    // held.
    saved = {weight.requires_grad() ? input : at::Tensor(),
             weight.scalar_type() == at::kFloat && !IsLazy(weight) ? matrix : weight};
    return bias.defined() ? at::addmm(WeightCasts::Cast(bias, type), input, matrix.t())
                          : input.mm(matrix.t());
  };
  const auto backward = [input_type = x.scalar_type(), to_input = x.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad()](const at::Tensor& given,
                                                                           const Tensors& saved) {
    return Tensors{
        to_input ? ProductAs(input_type, given, saved[1].to(given.scalar_type())) : at::Tensor(),
        saved[0].defined() ? ProductAs(at::kFloat, given.t(), saved[0]) : at::Tensor(),
        to_bias ? given.sum(0, /*keepdim=*/false, at::kFloat) : at::Tensor()};
  };
  return Differentiable({x, weight, bias}, forward, backward);
}

// Most of int8's harm is done in the output layer, where only the likeliest tokens matter. Their
// logits are computed again in fp32.
void RefineLogits(const at::Tensor& x, const WeightMatrix& weight, const at::Tensor& bias,
                  const at::Tensor& logits) {
  constexpr int64_t kRefinedTokens = 32;
  const auto likeliest = LikeliestTokens(logits, kRefinedTokens);
  ForEachPartOfRows(x.size(0), kRefinedTokens * x.size(1), [&](int64_t first, int64_t count) {
    for (int64_t row = first; row < first + count; ++row) {
      for (const ScoredToken& each : likeliest[row]) {
        *AsMatrix(logits).at(row, each.token) =
            weight.OutputInFp32(Rows(x).at(row, 0), each.token) +
            (bias.defined() ? In(bias)[each.token] : 0);
      }
    }
  });
}

// `x` is [row, input]. The update's tensors may be undefined.
at::Tensor VectorLinear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                        const LowRank& update) {
  CHECK(weight.is_contiguous() && weight.dim() == 2 && x.size(1) == weight.size(1));
  CHECK(!bias.defined() || (bias.is_contiguous() && bias.numel() == weight.size(0)));
  const simd::Multiplier multiply = MultiplierFor(x);
  const auto product = [multiply](simd::Matrix a, simd::Matrix b) {
    at::Tensor out = at::empty({a.rows, b.columns}, at::kFloat);
    MultiplyMatrices(multiply, a, b, {}, AsMatrix(out));
    return out;
  };
  const auto add_product = [multiply](simd::Matrix a, simd::Matrix b, const at::Tensor& sum) {
    MultiplyMatrices(multiply, a, b, simd::Addend::Of(AsMatrix(sum)), AsMatrix(sum));
  };
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    at::Tensor out = at::empty({x.size(0), weight.size(0)}, at::kFloat);
    const WeightMatrix matrix(weight, multiply);
    matrix.Apply(Rows(input), {In(bias)}, AsMatrix(out));
    // Only a vocabulary makes a layer so wide.
    if (matrix.is_int8() && weight.size(0) > 8 * weight.size(1))
      RefineLogits(input, matrix, bias, out);
    saved = {weight.requires_grad() || update.down.defined() ? input : at::Tensor(), weight};
    if (!update.down.defined()) return out;
    const at::Tensor hidden =
        product(Rows(input), Rows(update.down).Transposed()).mul_(update.scale);
    add_product(Rows(hidden), Rows(update.up).Transposed(), out);
    saved.insert(saved.end(), {update.down, update.up, hidden});
    return out;
  };
  const auto backward = [=, to_input = x.requires_grad(), to_weight = weight.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad(),
                         scale = update.scale](const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor dense = gradient.contiguous();
    const simd::Matrix given = Rows(dense);
    Tensors gradients(5);
    if (to_bias) gradients[2] = SumAlong(dense, 0).squeeze(0);
    if (to_weight) gradients[1] = product(given.Transposed(), Rows(saved[0]));
    if (to_input) {
      gradients[0] = at::empty({given.rows, saved[1].size(1)}, at::kFloat);
      MultiplyByWeight(multiply, given, saved[1], AsMatrix(gradients[0]));
    }
    if (saved.size() == 2) return gradients;
    const auto& [down, up, hidden] = std::tie(saved[2], saved[3], saved[4]);
    const at::Tensor of_hidden = product(given, Rows(up)).mul_(scale);
    gradients[3] = product(Rows(of_hidden).Transposed(), Rows(saved[0]));
    gradients[4] = product(given.Transposed(), Rows(hidden));
    if (to_input) add_product(Rows(of_hidden), Rows(down), gradients[0]);
    return gradients;
  };
  return Differentiable({x, weight, bias, update.down, update.up}, forward, backward);
}

// Intel's matrix unit (AMX) multiplies bf16 several times as fast as vector code does, unless there
// are few rows. LibTorch reaches it through oneDNN.
bool SuitsMatrixUnit(const at::Tensor& x) {
  return ProductType(x) == at::kBFloat16 && simd::UsableDotInstructions().tiles &&
         x.numel() >= 16 * x.size(-1);
}

// Calls `layer` on x as a matrix, and gives the result x's other dimensions.
at::Tensor OnRows(const at::Tensor& x, absl::FunctionRef<at::Tensor(const at::Tensor&)> layer) {
  if (x.dim() == 2) return layer(x);
  const at::Tensor out = layer(x.reshape({-1, x.size(-1)}));
  std::vector<int64_t> shape = x.sizes().vec();
  shape.back() = out.size(1);
  return out.view(shape);
}

}  // namespace

at::Tensor Linear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                  Path path) {
  if (UsesVectorProducts(path, x)) {
    return OnRows(x, [&](const at::Tensor& rows) {
      return SuitsMatrixUnit(x) ? LinearWithCasts(rows, weight, bias).to(at::kFloat)
                                : VectorLinear(rows, weight, bias, {});
    });
  }
  if (path == Path::kAten || ProductType(x) == weight.scalar_type())
    return at::linear(x, weight, bias);
  return OnRows(x, [&](const at::Tensor& rows) { return LinearWithCasts(rows, weight, bias); });
}

at::Tensor AdaptedLinear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                         const LowRank& update, Path path) {
  if (UsesVectorProducts(path, x) && update.dropout_rate == 0 && !SuitsMatrixUnit(x))
    return OnRows(x,
                  [&](const at::Tensor& rows) { return VectorLinear(rows, weight, bias, update); });
  const at::Tensor input = ForProducts(x);
  const at::Tensor dropped = Dropout(input, update.dropout_rate, update.dropout_key, path);
  return AddScaled(Linear(input, weight, bias, path), update.scale,
                   Linear(Linear(dropped, update.down, {}, path), update.up, {}, path), path);
}

}  // namespace lockstep::kernels
