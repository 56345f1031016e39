#include "kernels/linear.h"

#include "kernels/dropout.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/lazy_tensor.h"
#include "kernels/runtime/weight_casts.h"
#include "kernels/simd/scratch.h"

namespace lockstep::kernels {
namespace {

simd::Matrix Rows(const at::Tensor& x) { return AsMatrix(x).Read(); }

at::Tensor Product(simd::Matrix a, simd::Matrix b, at::IntArrayRef shape) {
  at::Tensor out = at::empty(shape, at::kFloat);
  MultiplyMatrices(a, b, {}, AsMatrix(out));
  return out;
}

// Calls body(first, part) for the weight's rows in fp32. A 16-bit weight comes in several parts,
// which for a decoder's few inputs are so small that they stay in the cache.
void ForEachPartInFp32(const at::Tensor& weight, int64_t inputs,
                       absl::FunctionRef<void(int64_t first, simd::Matrix part)> body) {
  if (weight.scalar_type() == at::kFloat) return body(0, Rows(weight));
  const int64_t elements = inputs <= 48 ? 96 << 10 : 2 << 20;
  const int64_t rows = simd::RoundUp(elements / weight.size(1) + 1, 48);
  for (int64_t first = 0; first < weight.size(0); first += rows) {
    const at::Tensor part = weight.slice(0, first, first + rows);
    if (part.scalar_type() != at::kBFloat16) {
      body(first, Rows(part.to(at::kFloat)));
      continue;
    }
    float* wide = simd::Scratch(simd::Room::kWeights, part.numel());
    simd::Widen(static_cast<const uint16_t*>(part.const_data_ptr()), part.numel(), wide);
    body(first, {wide, part.size(0), part.size(1), part.size(1)});
  }
}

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

// `x` is [row, input]. The update's tensors may be undefined.
at::Tensor VectorLinear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                        const LowRank& update) {
  CHECK(weight.is_contiguous() && weight.dim() == 2 && x.size(1) == weight.size(1));
  CHECK(!bias.defined() || (bias.is_contiguous() && bias.numel() == weight.size(0)));
  const auto forward = [&](Tensors& saved) {
    const at::Tensor input = x.contiguous();
    at::Tensor out = at::empty({x.size(0), weight.size(0)}, at::kFloat);
    const simd::OutMatrix all = AsMatrix(out);
    ForEachPartInFp32(weight, all.rows, [&](int64_t first, simd::Matrix part) {
      MultiplyMatrices(Rows(input), part.Transposed(), simd::Addend{In(bias)}.From(0, first),
                       all.Columns(first, part.rows));
    });
    saved = {weight.requires_grad() || update.down.defined() ? input : at::Tensor(), weight};
    if (!update.down.defined()) return out;
    const at::Tensor hidden =
        Product(Rows(input), Rows(update.down).Transposed(), {all.rows, update.down.size(0)})
            .mul_(update.scale);
    MultiplyMatrices(Rows(hidden), Rows(update.up).Transposed(), simd::Addend::Of(all), all);
    saved.insert(saved.end(), {update.down, update.up, hidden});
    return out;
  };
  const auto backward = [to_input = x.requires_grad(), to_weight = weight.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad(),
                         scale = update.scale](const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor dense = gradient.contiguous();
    const simd::Matrix given = Rows(dense);
    Tensors gradients(5);
    if (to_bias) gradients[2] = dense.sum(0);
    if (to_weight) gradients[1] = Product(given.Transposed(), Rows(saved[0]), saved[1].sizes());
    if (to_input) gradients[0] = at::empty({given.rows, saved[1].size(1)}, at::kFloat);
    const auto add_to_input = [&](simd::Matrix a, simd::Matrix b, bool is_first) {
      const simd::OutMatrix sum = AsMatrix(gradients[0]);
      MultiplyMatrices(a, b, is_first ? simd::Addend{} : simd::Addend::Of(sum), sum);
    };
    if (to_input) {
      ForEachPartInFp32(saved[1], given.rows, [&](int64_t first, simd::Matrix part) {
        add_to_input(given.Columns(first, part.rows), part, first == 0);
      });
    }
    if (saved.size() == 2) return gradients;
    const auto& [down, up, hidden] = std::tie(saved[2], saved[3], saved[4]);
    const at::Tensor of_hidden = Product(given, Rows(up), hidden.sizes()).mul_(scale);
    gradients[3] = Product(Rows(of_hidden).Transposed(), Rows(saved[0]), down.sizes());
    gradients[4] = Product(given.Transposed(), Rows(hidden), up.sizes());
    if (to_input) add_to_input(Rows(of_hidden), Rows(down), /*is_first=*/false);
    return gradients;
  };
  return Differentiable({x, weight, bias, update.down, update.up}, forward, backward);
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
  if (UsesVectorProducts(path, x))
    return OnRows(x, [&](const at::Tensor& rows) { return VectorLinear(rows, weight, bias, {}); });
  if (path == Path::kAten || ProductType(x) == weight.scalar_type())
    return at::linear(x, weight, bias);
  return OnRows(x, [&](const at::Tensor& rows) { return LinearWithCasts(rows, weight, bias); });
}

at::Tensor AdaptedLinear(const at::Tensor& x, const at::Tensor& weight, const at::Tensor& bias,
                         const LowRank& update, Path path) {
  if (UsesVectorProducts(path, x) && update.dropout_rate == 0)
    return OnRows(x,
                  [&](const at::Tensor& rows) { return VectorLinear(rows, weight, bias, update); });
  const at::Tensor input = ForProducts(x);
  const at::Tensor dropped = Dropout(input, update.dropout_rate, update.dropout_key, path);
  return Linear(input, weight, bias, path)
      .add(Linear(Linear(dropped, update.down, {}, path), update.up, {}, path), update.scale);
}

}  // namespace lockstep::kernels
