// With the channels last, the inputs of an output frame lie side by side in memory. A clip's
// patches are therefore the overlapping rows of a matrix, and need no copies.
#include "kernels/convolution/vector_convolution.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/weight_matrix.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

using simd::Addend;
using simd::OutMatrix;

// The work on one group of channels of one clip.
struct Piece {
  int64_t clip;
  int64_t group;
};

struct Layout {
  // Returns the frames that the piece's outputs read, padding included.
  int64_t Reach(Piece piece) const {
    return (outputs.length(piece.clip) - 1) * options.stride + taps;
  }

  // Returns the part of x that the piece reads.
  at::Tensor InputsIn(const at::Tensor& x, Piece piece) const {
    const int64_t frames = std::min(inputs.length(piece.clip), Reach(piece) - options.padding);
    return x.narrow(0, inputs.start(piece.clip), frames)
        .narrow(1, piece.group * channels, channels);
  }

  at::Tensor PaddedInputs(const at::Tensor& x, Piece piece) const {
    const at::Tensor own = InputsIn(x, piece);
    const int64_t after = Reach(piece) - options.padding - own.size(0);
    return (options.padding + after == 0 ? own
                                         : at::constant_pad_nd(own, {0, 0, options.padding, after}))
        .contiguous();
  }

  OutMatrix Patches(const at::Tensor& padded, Piece piece) const {
    return {Out(padded), outputs.length(piece.clip), taps * channels, options.stride * channels};
  }

  OutMatrix OutputsIn(const at::Tensor& out, Piece piece) const {
    return AsMatrix(out)
        .Rows(outputs.start(piece.clip), outputs.length(piece.clip))
        .Columns(piece.group * out_channels, out_channels);
  }

  at::Tensor GroupOf(const at::Tensor& matrix, int64_t group) const {
    return matrix.narrow(0, group * out_channels, out_channels);
  }

  Packing inputs;
  Packing outputs;
  ConvolutionOptions options;
  int64_t taps;
  int64_t groups;
  int64_t channels;  // These two are a group's.
  int64_t out_channels;
  simd::Multiplier multiply;
};

at::Tensor Forward(const Layout& layout, const at::Tensor& x, const at::Tensor& matrix,
                   const at::Tensor& bias) {
  at::Tensor out = at::empty({layout.outputs.rows(), matrix.size(0)}, at::kFloat);
  for (int64_t group = 0; group < layout.groups; ++group) {
    // Audio samples need more than 8 bits, and a narrow group would spend its time on rounding.
    const WeightMatrix weight(layout.GroupOf(matrix, group), layout.multiply,
                              /*allows_int8=*/layout.groups == 1 && layout.channels > 1);
    for (Piece piece{0, group}; piece.clip < layout.inputs.sequences(); ++piece.clip) {
      if (layout.outputs.length(piece.clip) == 0) continue;
      weight.Apply(layout.Patches(layout.PaddedInputs(x, piece), piece).Read(),
                   Addend{In(bias)}.From(0, group * layout.out_channels),
                   layout.OutputsIn(out, piece));
    }
  }
  return out;
}

void AddWeightGradient(const Layout& layout, Piece piece, const at::Tensor& x,
                       const at::Tensor& given, const at::Tensor& of_matrix) {
  const OutMatrix sums = AsMatrix(layout.GroupOf(of_matrix, piece.group));
  MultiplyMatrices(layout.multiply, layout.OutputsIn(given, piece).Read().Transposed(),
                   layout.Patches(layout.PaddedInputs(x, piece), piece).Read(), Addend::Of(sums),
                   sums);
}

void WriteInputGradient(const Layout& layout, Piece piece, const at::Tensor& matrix,
                        const at::Tensor& given, const at::Tensor& of_x) {
  const at::Tensor padded = at::zeros({layout.Reach(piece), layout.channels}, at::kFloat);
  const OutMatrix patches = layout.Patches(padded, piece);
  const simd::Matrix weight = Rows(layout.GroupOf(matrix, piece.group));
  // The rows do not overlap within so few columns.
  for (int64_t first = 0; first < patches.columns; first += patches.row_stride) {
    const OutMatrix sums = patches.Columns(first, patches.row_stride);
    MultiplyMatrices(layout.multiply, layout.OutputsIn(given, piece).Read(),
                     weight.Columns(first, sums.columns), Addend::Of(sums), sums);
  }
  const at::Tensor own = layout.InputsIn(of_x, piece);
  own.copy_(padded.narrow(0, layout.options.padding, own.size(0)));
}

}  // namespace

at::Tensor VectorConvolution(const at::Tensor& x, const Packing& inputs, const Packing& outputs,
                             const at::Tensor& matrix, int64_t taps, const at::Tensor& bias,
                             const ConvolutionOptions& options) {
  const int64_t channels = matrix.size(1) / taps;
  const int64_t groups = x.size(1) / channels;
  const Layout layout{
      inputs, outputs, options, taps, groups, channels, matrix.size(0) / groups, MultiplierFor(x)};
  const auto forward = [&](Tensors& saved) {
    saved = {matrix.requires_grad() ? x : at::Tensor(), matrix};
    return Forward(layout, x, matrix, bias);
  };
  const auto backward = [layout, to_input = x.requires_grad(),
                         to_bias = bias.defined() && bias.requires_grad()](
                            const at::Tensor& gradient, const Tensors& saved) {
    const at::Tensor given = gradient.contiguous();
    Tensors gradients(3);
    if (to_input)
      gradients[0] = at::zeros({layout.inputs.rows(), layout.groups * layout.channels}, at::kFloat);
    if (saved[0].defined()) gradients[1] = at::zeros(saved[1].sizes(), at::kFloat);
    if (to_bias) gradients[2] = SumAlong(given, 0)[0];
    for (int64_t group = 0; group < layout.groups; ++group) {
      for (Piece piece{0, group}; piece.clip < layout.inputs.sequences(); ++piece.clip) {
        if (layout.outputs.length(piece.clip) == 0) continue;
        if (to_input) WriteInputGradient(layout, piece, saved[1], given, gradients[0]);
        if (saved[0].defined()) AddWeightGradient(layout, piece, saved[0], given, gradients[1]);
      }
    }
    return gradients;
  };
  return Differentiable({x, matrix, bias}, forward, backward);
}

}  // namespace lockstep::kernels
