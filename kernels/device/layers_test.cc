// The layers' forms for GPUs, with their gradients and in each precision, against ATen's
// operations in fp32 on the CPU.
#include <ATen/autocast_mode.h>
#include <absl/cleanup/cleanup.h>

#include "kernels/activation.h"
#include "kernels/attention/attention.h"
#include "kernels/convolution/convolution.h"
#include "kernels/convolution/depthwise_convolution.h"
#include "kernels/convolution/subsampling.h"
#include "kernels/device/device_fixture.h"
#include "kernels/dropout.h"
#include "kernels/linear.h"
#include "kernels/rotate.h"
#include "kernels/runtime/weight_casts.h"

namespace lockstep::kernels {
namespace {

using Lengths = std::vector<int64_t>;
using Tensors = std::vector<at::Tensor>;
using Layer = std::function<at::Tensor(const Tensors& inputs, Path path)>;

at::Tensor Variable(at::IntArrayRef shape, double size = 1) {
  return (size * at::randn(shape)).requires_grad_();
}

at::Tensor InTheProductsType(const at::Tensor& x) { return x.to(ProductType(x)); }

// Returns the output, and then the gradient of each input that needs one, in fp32 on the CPU.
Tensors OutputAndGradients(const Layer& layer, const Tensors& inputs, at::DeviceType device,
                           at::ScalarType type, Path path) {
  Tensors moved;
  Tensors variables;
  for (const at::Tensor& input : inputs) {
    moved.push_back(input.to(device));
    if (input.requires_grad()) variables.push_back(input);
  }
  const at::Tensor out = [&] {
    at::autocast::set_autocast_cache_enabled(false);
    at::autocast::set_autocast_enabled(device, type != at::kFloat);
    if (type != at::kFloat) at::autocast::set_autocast_dtype(device, type);
    const absl::Cleanup off = [&] { at::autocast::set_autocast_enabled(device, false); };
    return layer(moved, path).to(at::kCPU, at::kFloat);
  }();
  Tensors results{out.detach()};
  const at::Tensor given = at::arange(out.numel()).square().sin().view_as(out);
  std::ranges::copy(torch::autograd::grad({out}, variables, {given}), std::back_inserter(results));
  return results;
}

// `layer` with Path::kAten is the reference. A repeat must give the same bits.
void ExpectAgreement(at::DeviceType device, const Tensors& inputs, const Layer& layer) {
  const Tensors expected = OutputAndGradients(layer, inputs, at::kCPU, at::kFloat, Path::kAten);
  for (const auto& [type, tolerance] :
       {std::pair{at::kFloat, 1e-5}, {at::kBFloat16, 8e-2}, {at::kHalf, 3e-2}}) {
    const Tensors results = OutputAndGradients(layer, inputs, device, type, kDevice);
    const Tensors again = OutputAndGradients(layer, inputs, device, type, kDevice);
    for (size_t i = 0; i < results.size(); ++i) {
      SCOPED_TRACE(testing::Message() << "result " << i << " in " << type);
      ASSERT_EQ(results[i].sizes(), expected[i].sizes());
      EXPECT_LE(((results[i] - expected[i]).norm() / expected[i].norm()).item<double>(), tolerance);
      EXPECT_TRUE(results[i].equal(again[i]));
    }
  }
}

TEST_P(DeviceCode, Activations) {
  for (const Activation activation : {Activation::kRelu, Activation::kSilu}) {
    ExpectAgreement(GetParam(), {Variable({33, 101}, 4)}, [&](const Tensors& x, Path path) {
      return ActivateAndDrop(activation, InTheProductsType(x[0]), {}, 0.3, RandomKey(1), path);
    });
    const at::Tensor extremes = There(at::tensor({-1e4F, 1e4F, NAN}));
    EXPECT_TRUE(ActivateAndDrop(activation, extremes, {}, 0, RandomKey(1), kDevice)
                    .cpu()
                    .allclose(at::tensor({0.F, 1e4F, NAN}), 0, 0, /*equal_nan=*/true));
  }
}

TEST_P(DeviceCode, Linear) {
  ExpectAgreement(GetParam(), {Variable({2, 9, 40}), Variable({23, 40}), Variable({23})},
                  [](const Tensors& x, Path path) { return Linear(x[0], x[1], x[2], path); });
}

TEST_P(DeviceCode, AWeightIsCastOnceUntilItsCastIsForgotten) {
  const at::Tensor buffer = There(at::ones({10}));
  WeightCasts casts(Tensors{buffer.slice(0, 0, 4), buffer.slice(0, 4)}, at::kBFloat16);
  const auto cast = [&] {
    return WeightCasts::Cast(buffer.slice(0, 7), at::kBFloat16).sum().item<float>();
  };
  EXPECT_EQ(cast(), 3);
  buffer.slice(0, 7).fill_(2);
  EXPECT_EQ(cast(), 3);
  casts.Forget();
  EXPECT_EQ(cast(), 6);
}

TEST_P(DeviceCode, RotaryPositions) {
  const at::Tensor turns = at::polar(at::ones({19, 35}), at::randn({19, 35}));
  for (const int64_t gap : {1, 7}) {
    ExpectAgreement(GetParam(), {Variable({19, 140}), turns}, [=](const Tensors& x, Path path) {
      return Rotate(InTheProductsType(x[0]).slice(1, 70), x[1], gap, path);
    });
  }
}

TEST_P(DeviceCode, PaddingByHead) {
  const Packing rows(Lengths{2, 0, 1}, GetParam());
  const at::Tensor x = There(at::arange(1.0, 7.0).view({3, 2}));
  const at::Tensor padded = rows.PadByHead(x, 2, 3);
  const at::Tensor expected = at::tensor({1, 3, 0, 2, 4, 0, 0, 0, 0, 0, 0, 0, 5, 0, 0, 6, 0, 0});
  EXPECT_TRUE(padded.cpu().equal(expected.to(at::kFloat).view({3, 2, 3, 1})));
  EXPECT_TRUE(rows.PackByHead(padded).equal(x));
}

TEST_P(DeviceCode, Attention) {
  const Lengths query_lengths{70, 0, 1, 7};
  const Lengths key_lengths{33, 4, 75, 1};
  const at::Tensor queries = Variable({78, 48}, 0.5);
  const at::Tensor both = Variable({113, 96});
  const at::Tensor bias = at::randn({3, 144}).masked_fill(at::arange(144).ge(80), -INFINITY);
  for (const double rate : {0.0, 0.3}) {
    const auto attend = [&](const Tensors& x, Path path) {
      const Tensors memory = InTheProductsType(x[1]).chunk(2, 1);
      return Attention(InTheProductsType(x[0]), Packing(query_lengths, x[0].device()),
                       {memory[0], memory[1]}, Packing(key_lengths, x[0].device()),
                       {3, 0.7, x.size() > 2 ? x[2] : at::Tensor(), rate, RandomKey(1)}, path);
    };
    ExpectAgreement(GetParam(), {queries, both}, attend);
    ExpectAgreement(GetParam(), {queries, both, bias}, attend);
    ExpectAgreement(GetParam(), {queries, both, bias.clone().requires_grad_()}, attend);
    // As with --freeze, where only the bias is trained.
    ExpectAgreement(GetParam(), {queries.detach(), both.detach(), bias.clone().requires_grad_()},
                    attend);
  }
}

TEST_P(DeviceCode, CausalAttentionWithSharedKeys) {
  for (const Lengths& query_lengths : {Lengths{33, 4, 9}, Lengths{5, 4, 1}}) {
    for (const double rate : {0.0, 0.3}) {
      const auto attend = [&](const Tensors& x, Path path) {
        const Packing queries(query_lengths, x[0].device());
        const Tensors memory = InTheProductsType(x[1]).chunk(2, 1);
        return Attention(InTheProductsType(x[0]).slice(0, 0, queries.rows()), queries,
                         {memory[0], memory[1]}, Packing(Lengths{33, 4, 9}, x[0].device()),
                         {4, 0.25, {}, rate, RandomKey(1), /*is_causal=*/true}, path);
      };
      ExpectAgreement(GetParam(), {Variable({46, 64}), Variable({46, 64})}, attend);
    }
  }
}

// Without a mask, a GPU takes FlashAttention.
TEST_P(DeviceCode, AttentionWithoutPadding) {
  ExpectAgreement(GetParam(), {Variable({74, 96})}, [](const Tensors& x, Path path) {
    const Packing rows(Lengths{37, 37}, x[0].device());
    const Tensors parts = InTheProductsType(x[0]).chunk(3, 1);
    return Attention(parts[0], rows, {parts[1], parts[2]}, rows, {.heads = 2, .scale = 0.25}, path);
  });
}

TEST_P(DeviceCode, AttentionHidesNoScoreThatIsNotFinite) {
  const Packing rows(Lengths{3}, GetParam());
  const at::Tensor x = There(at::randn({3, 8}));
  for (const float score : {NAN, INFINITY}) {
    const at::Tensor bias = There(at::tensor({0.F, 0.F, score, 0.F, 0.F}).unsqueeze(0));
    const at::Tensor out =
        Attention(x, rows, {x, x}, rows, {1, 1, bias, 1e-6, RandomKey(1)}, kDevice);
    EXPECT_TRUE(out.isnan().all().item<bool>()) << score;
  }
}

TEST_P(DeviceCode, DepthwiseConvolution) {
  ExpectAgreement(GetParam(), {Variable({74, 19}), Variable({19, 1, 7}), Variable({19})},
                  [](const Tensors& x, Path path) {
                    const Packing clips(Lengths{1, 70, 3}, x[0].device());
                    return DepthwiseConvolution(InTheProductsType(x[0]), clips, x[1], x[2], path);
                  });
}

TEST_P(DeviceCode, Subsampling) {
  const at::Tensor features = at::randn({3, 90, 22});
  features[1].slice(0, 7).fill_(NAN);
  ExpectAgreement(
      GetParam(),
      {features, Variable({11, 1, 3, 3}), Variable({11}), Variable({11, 11, 3, 3}), Variable({11})},
      [](const Tensors& x, Path path) {
        return Subsample(x[0], Packing(Lengths{21, 1, 9}, x[0].device()), {x[1], x[2], x[3], x[4]},
                         path);
      });
}

TEST_P(DeviceCode, ConvolutionWithStridePaddingAndGroups) {
  struct Case {
    int64_t taps, stride, padding, groups;
  };
  const Lengths lengths{203, 10, 31};
  for (const auto [taps, stride, padding, groups] :
       {Case{10, 5, 0, 1}, {2, 3, 0, 1}, {16, 1, 8, 3}}) {
    const auto convolve = [&](const Tensors& x, Path path) {
      Tensors clips = x[0].split_with_sizes(lengths);
      Lengths outputs;
      for (const int64_t length : lengths)
        outputs.push_back((length + 2 * padding - taps) / stride + 1);
      if (path != Path::kAten) {
        return Convolution(x[0], Packing(lengths, x[0].device()), Packing(outputs, x[0].device()),
                           x[1], x[2], {stride, padding}, path);
      }
      for (at::Tensor& clip : clips)
        clip = at::conv1d(clip.t(), x[1], x[2], stride, padding, /*dilation=*/1, groups).t();
      return at::cat(clips);
    };
    ExpectAgreement(GetParam(),
                    {Variable({244, 6}), Variable({9, 6 / groups, taps}), Variable({9})}, convolve);
  }
}

}  // namespace
}  // namespace lockstep::kernels
