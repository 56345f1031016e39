// The vector path of each kernel against its ATen path.
#include <ATen/autocast_mode.h>
#include <gtest/gtest.h>
#include <hwy/targets.h>

#include "kernels/activation.h"
#include "kernels/attention/attention.h"
#include "kernels/choose_tokens.h"
#include "kernels/convolution/convolution.h"
#include "kernels/convolution/depthwise_convolution.h"
#include "kernels/convolution/subsampling.h"
#include "kernels/dropout.h"
#include "kernels/linear.h"
#include "kernels/norm.h"
#include "kernels/rotate.h"
#include "kernels/runtime/weight_matrix.h"
#include "kernels/simd/processor.h"
#include "kernels/softmax.h"
#include "kernels/sums.h"
#include "kernels/update/adamw.h"
#include "kernels/update/gradient_sum.h"

namespace lockstep::kernels {
namespace {

class PathsTest : public testing::Test {
  void SetUp() override { at::manual_seed(1); }
};

using Lengths = std::vector<int64_t>;
using Tensors = std::vector<at::Tensor>;

at::Tensor Variable(at::IntArrayRef shape) { return at::randn(shape).requires_grad_(); }

class InBf16 {
 public:
  InBf16() {
    at::autocast::set_autocast_dtype(at::kCPU, at::kBFloat16);
    at::autocast::set_autocast_enabled(at::kCPU, true);
  }
  ~InBf16() { at::autocast::set_autocast_enabled(at::kCPU, false); }
};

// The output and the gradients of all inputs agree, on each instruction set and on several threads.
// Apart from SSE2, which has no FMA, those all give the same bits.
void ExpectPathsAgree(const Tensors& inputs, double tolerance,
                      const std::function<at::Tensor(Path)>& function) {
  const at::Tensor upstream = at::randn_like(function(Path::kAten));
  const auto results = [&](Path path) {
    const at::Tensor out = function(path);
    Tensors all = inputs.empty() ? Tensors() : torch::autograd::grad({out}, inputs, {upstream});
    all.push_back(out);
    return all;
  };
  const Tensors plain = results(Path::kAten);
  Tensors portable;
  for (const int64_t target : {HWY_SSE2, HWY_AVX2, HWY_AVX3}) {
    hwy::SetSupportedTargetsForTest(0);
    if ((hwy::SupportedTargets() & target) == 0) continue;
    hwy::SetSupportedTargetsForTest(target);
    for (const int threads : {3, 1}) {
      at::set_num_threads(threads);
      const Tensors fast = results(Path::kFastest);
      if (portable.empty() && target != HWY_SSE2) portable = fast;
      for (size_t i = 0; i < plain.size(); ++i) {
        SCOPED_TRACE(testing::Message()
                     << "result " << i << ", " << hwy::TargetName(target) << " on " << threads);
        ASSERT_EQ(fast[i].sizes(), plain[i].sizes());
        EXPECT_LE((fast[i] - plain[i]).abs().max().item<double>(),
                  tolerance * (1 + plain[i].abs().max().item<double>()));
        EXPECT_TRUE(portable.empty() || fast[i].equal(portable[i]));
      }
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

// It does the same in bf16, against ATen in fp32. The tensors stay in fp32.
void ExpectPathsAgreeInBf16(const Tensors& inputs,
                            const std::function<at::Tensor(Path)>& function) {
  const auto in_bf16 = [&](Path path) {
    if (path == Path::kAten) return function(path);
    const InBf16 precision;
    return function(path);
  };
  // Only the older instructions promise the same bits at each width.
  const auto usable = std::exchange(simd::UsableDotInstructions(), {});
  ExpectPathsAgree(inputs, 3e-2, in_bf16);
  const at::Tensor emulated = in_bf16(Path::kFastest);
  EXPECT_EQ(emulated.scalar_type(), at::kFloat);
  EXPECT_FALSE(emulated.allclose(function(Path::kFastest), 1e-4));
  simd::UsableDotInstructions().tiles = true;
  const at::Tensor by_libtorch = in_bf16(Path::kFastest);
  simd::UsableDotInstructions() = usable;
  for (const at::Tensor& other : {by_libtorch, in_bf16(Path::kFastest)})
    EXPECT_LE(((other - emulated).norm() / emulated.norm()).item<double>(), 1e-2);
}

TEST_F(PathsTest, Dropout) {
  const at::Tensor x = at::randn({531, 77}).t().requires_grad_();
  const at::Tensor residual = at::randn({77, 531}).requires_grad_();
  for (const int seed : {1, 2, 3, 4}) {
    ExpectPathsAgree({x}, 0, [&](Path path) { return Dropout(x, 0.3, RandomKey(seed), path); });
    ExpectPathsAgree({x, residual}, 0, [&](Path path) {
      return AddDropout(residual, 0.5, x, 0.3, RandomKey(seed), path);
    });
  }
}

TEST_F(PathsTest, DropoutsGradientHasTheSameMask) {
  const at::Tensor x = at::ones({1000}).requires_grad_();
  const at::Tensor residual = at::zeros({1000}).requires_grad_();
  const at::Tensor out = AddDropout(residual, 0.5, x, 0.75, RandomKey(1));
  out.sum().backward();
  EXPECT_EQ(out.max().item<float>(), 2);
  EXPECT_TRUE(x.grad().equal(out));
  EXPECT_TRUE(residual.grad().equal(x));
}

TEST_F(PathsTest, DropoutMasksAreIndependent) {
  const auto dropped = [](int site) {
    return Dropout(at::ones({1 << 20}), 0.1, RandomKey(0).With(site)).eq(0).to(at::kDouble);
  };
  const at::Tensor mask = dropped(0);
  EXPECT_NEAR(mask.mean().item<double>(), 0.1, 1e-3);
  EXPECT_NEAR((mask * dropped(1)).mean().item<double>(), 0.01, 4e-4);
  for (const int lag : {1, 2, 8, 144, 256, 4096}) {
    EXPECT_NEAR((mask * mask.roll(lag)).mean().item<double>(), 0.01, 4e-4) << lag;
  }
}

TEST_F(PathsTest, Activations) {
  const at::Tensor x = (at::randn({331, 101}) * at::logspace(-3, 3, 101)).requires_grad_();
  const at::Tensor gate = at::rand_like(x).requires_grad_();
  using enum Activation;
  for (const Activation activation : {kRelu, kGelu, kGeluTanh, kSilu, kSigmoid}) {
    for (const double rate : {0.0, 0.3}) {
      ExpectPathsAgree({x, gate}, 1e-6, [&](Path path) {
        return ActivateAndDrop(activation, x, gate, rate, RandomKey(1), path) /
               (1 + x.detach().abs());
      });
      ExpectPathsAgree({x}, 1e-6, [&](Path path) {
        return ActivateAndDrop(activation, x, {}, rate, RandomKey(1), path) /
               (1 + x.detach().abs());
      });
    }
    EXPECT_TRUE(ActivateAndDrop(activation, at::full({9}, NAN), {}, 0, RandomKey(1))
                    .isnan()
                    .all()
                    .item<bool>());
  }
}

TEST_F(PathsTest, Glu) {
  const at::Tensor x = Variable({900, 74});
  ExpectPathsAgree({x}, 1e-6, [&](Path path) { return Glu(x, path); });
}

TEST_F(PathsTest, Sums) {
  const at::Tensor x = Variable({3, 2100, 131});
  for (const int64_t dimension : {0, 1, -1})
    ExpectPathsAgree({x}, 1e-6, [&](Path path) { return SumAlong(x, dimension, path); });
  const at::Tensor column = Variable({50, 1});
  ExpectPathsAgree({column}, 1e-6, [&](Path path) { return Spread(column, {7, 50, 33}, path); });
}

TEST_F(PathsTest, LogSoftmax) {
  for (const int64_t tokens : {1, 21, 9001}) {
    const at::Tensor x = (5 * at::randn({2, 9, tokens})).requires_grad_();
    ExpectPathsAgree({x}, 5e-6, [&](Path path) { return LogSoftmax(x, path); });
    ExpectPathsAgree({}, 1e-6,
                     [&](Path path) { return ToProbabilities(LogSoftmax(x.detach()), path); });
  }
  EXPECT_TRUE(Softmax(at::tensor({-INFINITY, 3.F})).equal(at::tensor({0.F, 1.F})));
  for (const float score : {NAN, INFINITY})
    EXPECT_TRUE(LogSoftmax(at::tensor({score, 3.F})).isnan().all().item<bool>());
}

TEST_F(PathsTest, LikeliestTokens) {
  const at::Tensor scores = at::randn({40, 3001});
  const auto tokens = [](const at::Tensor& x, Path path) {
    std::vector<std::pair<int, float>> all;
    for (const std::vector<ScoredToken>& row : LikeliestTokens(x, 5, path)) {
      for (const auto [token, score] : row) all.emplace_back(token, score);
    }
    return all;
  };
  EXPECT_EQ(tokens(scores, Path::kFastest), tokens(scores, Path::kAten));
  EXPECT_EQ(tokens(at::tensor({NAN, 1.F, -INFINITY, 2.F, 1.F}).unsqueeze(0), Path::kFastest),
            (std::vector<std::pair<int, float>>{{3, 2}, {1, 1}, {4, 1}}));
}

TEST_F(PathsTest, LinearOnSeveralThreadsAndInBf16) {
  for (const auto [rows, inputs, outputs] : {std::array{300, 1101, 70}, {3, 1100, 700}}) {
    const at::Tensor x = Variable({rows, inputs});
    const at::Tensor weight = Variable({outputs, inputs});
    const at::Tensor bias = Variable({outputs});
    const auto layer = [&](Path path) { return Linear(x, weight, bias, path); };
    ExpectPathsAgree({x, weight, bias}, 2e-6, layer);
    ExpectPathsAgreeInBf16({x, weight, bias}, layer);
    EXPECT_TRUE(Linear(x.slice(0, 1, 2), weight, bias).equal(layer(Path::kFastest).slice(0, 1, 2)));
  }
}

TEST_F(PathsTest, LinearInInt8PacksEachWeightOnce) {
  const at::NoGradGuard no_grad;
  const at::Tensor x = at::randn({70, 603});
  const at::Tensor bias = at::randn({333});
  for (const at::ScalarType type : {at::kFloat, at::kBFloat16, at::kHalf}) {
    const at::Tensor weight = at::randn({333, 603}).to(type);
    const at::Tensor exact = Linear(x, weight, bias);
    ExpectPathsAgree({}, 3e-2, [&](Path path) {
      const Int8Scope scope({&weight, 1});
      return Linear(x, path == Path::kAten ? weight.to(at::kFloat) : weight, bias, path);
    });
    const Int8Scope scope({&weight, 1});
    const at::Tensor rounded = Linear(x, weight, bias);
    EXPECT_FALSE(rounded.allclose(exact, 1e-4));
    weight.zero_();
    EXPECT_TRUE(Linear(x.slice(0, 5, 6), weight, bias).equal(rounded.slice(0, 5, 6)));
  }
}

TEST_F(PathsTest, Int8SurvivesAnInputWithLargeWeights) {
  const at::NoGradGuard no_grad;
  const at::Tensor x = at::randn({20, 256});
  const at::Tensor weight = at::randn({100, 256});
  x.select(1, 7).div_(100);
  weight.select(1, 7).mul_(100);
  const at::Tensor exact = Linear(x, weight);
  const Int8Scope scope({});
  EXPECT_LT(((Linear(x, weight) - exact).norm() / exact.norm()).item<double>(), 0.06);
}

TEST_F(PathsTest, Int8GivesTheLikeliestLogitsInFp32) {
  const at::NoGradGuard no_grad;
  const at::Tensor x = at::randn({9, 40});
  const at::Tensor weight = at::randn({3000, 40}).to(at::kBFloat16);
  const at::Tensor bias = at::randn({3000});
  const at::Tensor exact = Linear(x, weight, bias);
  const Int8Scope scope({});
  const at::Tensor rounded = Linear(x, weight, bias);
  EXPECT_FALSE(rounded.allclose(exact, 1e-4));
  EXPECT_TRUE(std::get<0>(rounded.topk(8)).allclose(std::get<0>(exact.topk(8)), 1e-5));
}

TEST_F(PathsTest, Rotate) {
  const at::Tensor x = Variable({300, 72});
  const at::Tensor turns = at::polar(at::ones({300, 36}), at::randn({300, 36}));
  for (const int64_t gap : {1, 12})
    ExpectPathsAgree({x}, 2e-6, [&](Path path) { return Rotate(x, turns, gap, path); });
}

TEST_F(PathsTest, Convolution) {
  for (const auto [groups, stride, padding] :
       {std::array{1, 2, 0}, {1, 1, 1}, {3, 1, 2}, {1, 7, 0}}) {
    Lengths lengths{400, 5, 31};
    const Packing inputs(lengths, at::kCPU);
    for (int64_t& length : lengths) length = padding > 0 ? length : (length - 5) / stride + 1;
    const at::Tensor x = Variable({inputs.rows(), 36});
    const at::Tensor weight = Variable({30, 36 / groups, 5});
    const at::Tensor bias = Variable({30});
    const auto layer = [&](Path path) {
      return Convolution(x, inputs, {lengths, at::kCPU}, weight, bias, {stride, padding}, path);
    };
    ExpectPathsAgree({x, weight, bias}, 2e-6, layer);
    ExpectPathsAgreeInBf16({x, weight, bias}, layer);
  }
}

TEST_F(PathsTest, Linear) {
  for (const int64_t rows : {1, 5, 100}) {
    const at::Tensor x = Variable({2, rows, 131});
    const at::Tensor weight = Variable({45, 131});
    const at::Tensor bias = Variable({45});
    ExpectPathsAgree({x, weight, bias}, 2e-6,
                     [&](Path path) { return Linear(x, weight, bias, path); });
    ExpectPathsAgree({x}, 2e-6, [&](Path path) { return Linear(x, weight.detach(), {}, path); });
    ExpectPathsAgree({weight}, 2e-6,
                     [&](Path path) { return Linear(x.detach(), weight, {}, path); });
  }
}

TEST_F(PathsTest, Norms) {
  for (const int64_t width : {5, 32, 147}) {
    const at::Tensor x = (at::randn({3, 100, width}) + 5).requires_grad_();
    const at::Tensor weight = Variable({width});
    const at::Tensor bias = Variable({width});
    ExpectPathsAgree({x, weight, bias}, 2e-5,
                     [&](Path path) { return LayerNorm(x, weight, bias, 1e-3, path); });
    ExpectPathsAgree({x, weight}, 2e-6, [&](Path path) { return RmsNorm(x, weight, 1e-3, path); });
  }
}

TEST_F(PathsTest, PackingPadsWithZerosAndPacksAgain) {
  const Packing rows(Lengths{2, 0, 1}, at::kCPU);
  const at::Tensor x = at::tensor({1.0F, 2.0F, 3.0F}).view({3, 1}).requires_grad_();
  const at::Tensor padded = rows.Pad(x);
  EXPECT_TRUE(padded.flatten().equal(at::tensor({1.0F, 2.0F, 0.0F, 0.0F, 3.0F, 0.0F})));
  EXPECT_TRUE(rows.Pack(padded).equal(x));
  EXPECT_TRUE(torch::autograd::grad({rows.Pack(padded + 1)}, {x}, {x})[0].equal(x));
}

// The weight has enough rows for several parts.
TEST_F(PathsTest, AdaptedLinearWithAWeightIn16Bits) {
  const at::Tensor weight = at::randn({2200, 96}).to(at::kBFloat16);
  const at::Tensor bias = Variable({2200});
  const at::Tensor down = Variable({5, 96});
  const at::Tensor up = Variable({2200, 5});
  for (const int64_t rows : {3, 50}) {
    const at::Tensor x = Variable({rows, 96});
    for (const double rate : {0.0, 0.3}) {
      ExpectPathsAgree({x, bias, down, up}, 5e-6, [&](Path path) {
        return AdaptedLinear(x, path == Path::kAten ? weight.to(at::kFloat) : weight, bias,
                             {down, up, 0.5, rate, RandomKey(1)}, path);
      });
    }
  }
}

TEST_F(PathsTest, Attention) {
  const Packing query_rows(Lengths{150, 0, 1, 7}, at::kCPU);
  const Packing key_rows(Lengths{33, 4, 160, 1}, at::kCPU);
  const at::Tensor queries = Variable({query_rows.rows(), 36});
  const at::Tensor both = Variable({key_rows.rows(), 72});
  const at::Tensor bias = Variable({3, 309});
  for (const double rate : {0.0, 0.3}) {
    const auto attend = [&](const at::Tensor& offset_bias, Path path) {
      return Attention(queries, query_rows, {both.slice(1, 0, 36), both.slice(1, 36)}, key_rows,
                       {3, 0.7, offset_bias, rate, RandomKey(1)}, path);
    };
    ExpectPathsAgree({queries, both}, 5e-6, [&](Path path) { return attend({}, path); });
    ExpectPathsAgreeInBf16({queries, both}, [&](Path path) { return attend({}, path); });
    ExpectPathsAgree({queries, both, bias}, 5e-6, [&](Path path) {
      return attend(bias.masked_fill(at::arange(309).ge(150), -INFINITY), path);
    });
  }
}

// These lengths take several blocks of queries and of keys.
TEST_F(PathsTest, LongAttentionWithSharedKeys) {
  const Packing query_rows(Lengths{270, 1, 100}, at::kCPU);
  const Packing key_rows(Lengths{270, 300, 530}, at::kCPU);
  const at::Tensor queries = Variable({query_rows.rows(), 32});
  const at::Tensor both = Variable({key_rows.rows(), 32});
  const at::Tensor bias = Variable({4, 799});
  for (const bool is_causal : {false, true}) {
    ExpectPathsAgree({queries, both, bias}, 5e-6, [&](Path path) {
      return Attention(queries, query_rows, {both.slice(1, 0, 16), both.slice(1, 16)}, key_rows,
                       {4, 0.7, bias, 0.2, RandomKey(1), is_causal}, path);
    });
  }
}

TEST_F(PathsTest, AttentionOfADecodersStep) {
  const Packing query_rows(Lengths{2, 0, 1}, at::kCPU);
  const Packing key_rows(Lengths{20, 4, 9}, at::kCPU);
  const at::Tensor queries = Variable({3, 64});
  const at::Tensor room = at::randn({3, 2, 32, 64}).slice(2, 0, 20);
  const at::NoGradGuard no_grad;
  const auto attend = [&](Path path) {
    return Attention(queries, query_rows, {room.select(1, 0), room.select(1, 1)}, key_rows,
                     {.heads = 2}, path);
  };
  EXPECT_TRUE(attend(Path::kFastest).allclose(attend(Path::kAten), 0, 1e-5));
}

TEST_F(PathsTest, AttentionWithFewQueriesBesideManyOrAlone) {
  const Packing query_rows(Lengths{3, 20, 0, 8}, at::kCPU);
  const Packing key_rows(Lengths{301, 4, 9, 1}, at::kCPU);
  const at::Tensor queries = at::randn({31, 80});
  const at::Tensor both = at::randn({key_rows.rows(), 80});
  const at::Tensor bias = at::randn({4, 320});
  const auto attend = [&](Path path) {
    return Attention(queries, query_rows, {both.slice(1, 0, 40), both.slice(1, 40)}, key_rows,
                     {4, 0.3, bias}, path);
  };
  ExpectPathsAgree({}, 2e-6, attend);
  const at::Tensor own = both.slice(0, 0, 301);
  for (const int threads : {3, 1}) {
    at::set_num_threads(threads);
    EXPECT_TRUE(Attention(queries.slice(0, 0, 3), {Lengths{3}, at::kCPU},
                          {own.slice(1, 0, 40), own.slice(1, 40)}, {Lengths{301}, at::kCPU},
                          {4, 0.3, bias.slice(1, 17)})
                    .equal(attend(Path::kFastest).slice(0, 0, 3)));
  }
}

TEST_F(PathsTest, AttentionFollowsSlots) {
  const Packing query_rows(Lengths{1, 1}, at::kCPU);
  const Packing key_rows(Lengths{11, 11}, at::kCPU);
  const at::Tensor queries = at::randn({2, 16});
  const at::Tensor room = at::randn({3, 11, 16});
  const at::Tensor slots = at::randint(3, {2, 11}, at::kLong);
  const at::Tensor moved = room.gather(0, slots.unsqueeze(2).expand({2, 11, 16}));
  EXPECT_TRUE(Attention(queries, query_rows, {room, room, slots}, key_rows, {.heads = 2})
                  .equal(Attention(queries, query_rows, {moved, moved}, key_rows, {.heads = 2})));
}

TEST_F(PathsTest, AttentionHidesNoScoreThatIsNotFinite) {
  const Packing rows(Lengths{3}, at::kCPU);
  const at::Tensor x = at::randn({3, 4});
  for (const float score : {NAN, INFINITY}) {
    const at::Tensor bias = at::tensor({0.F, 0.F, score, 0.F, 0.F}).unsqueeze(0);
    const at::Tensor out = Attention(x, rows, {x, x}, rows, {.heads = 1, .offset_bias = bias});
    EXPECT_TRUE(out.isnan().all().item<bool>()) << score;
  }
}

TEST_F(PathsTest, DepthwiseConvolution) {
  const Packing clips(Lengths{1, 40, 3}, at::kCPU);
  const at::Tensor x = Variable({clips.rows(), 19});
  const at::Tensor weight = Variable({19, 1, 7});
  const at::Tensor bias = Variable({19});
  ExpectPathsAgree({x, weight, bias}, 2e-6,
                   [&](Path path) { return DepthwiseConvolution(x, clips, weight, bias, path); });
}

TEST_F(PathsTest, Subsampling) {
  const Packing clips(Lengths{21, 1, 9}, at::kCPU);
  const at::Tensor features = at::randn({3, 90, 22});
  features[1].slice(0, 7).fill_(NAN);
  const std::vector weights{Variable({11, 1, 3, 3}), Variable({11}), Variable({11, 11, 3, 3}),
                            Variable({11})};
  const auto layer = [&](Path path) {
    return Subsample(features, clips, {weights[0], weights[1], weights[2], weights[3]}, path);
  };
  ExpectPathsAgree(weights, 5e-6, layer);
  // The gradients are left out, as a ReLU near zero may switch.
  ExpectPathsAgreeInBf16({}, layer);
}

TEST_F(PathsTest, IntegerSum) {
  const at::Tensor gradient = at::randn({1001}) * at::logspace(-15, 3, 1001);
  const at::Tensor expected = (gradient.to(at::kDouble) * 0x1p44).round().to(at::kLong) * 2;
  for (const Path path : {Path::kFastest, Path::kAten, Path::kDeviceCode}) {
    const at::Tensor sums = at::ones({1001}, at::kLong);
    const at::Tensor overflow = at::zeros({}, at::kLong);
    AddAsIntegers({{{gradient, sums, /*overwrite=*/true}}}, 1, 8, overflow, path);
    AddAsIntegers({{{gradient * 4, sums, /*overwrite=*/false}}}, 4, 8, overflow, path);
    EXPECT_TRUE(sums.equal(expected));
    EXPECT_EQ(overflow.item<int64_t>(), 0);
  }
}

TEST_F(PathsTest, FlagsFromTheLimitOn) {
  for (const Path path : {Path::kFastest, Path::kAten, Path::kDeviceCode}) {
    const auto flags = [&](float value) {
      const at::Tensor overflow = at::zeros({}, at::kLong);
      AddAsIntegers({{{at::full({1}, value), at::zeros({1}, at::kLong), true}}}, 1, 8, overflow,
                    path);
      return overflow.item<int64_t>() == 1;
    };
    EXPECT_FALSE(flags(std::nextafter(0x1p16F, 0.0F)));
    EXPECT_TRUE(flags(0x1p16F) && flags(-0x1p16F) && flags(NAN) && flags(3e38F));
  }
}

TEST_F(PathsTest, NormAndUpdate) {
  const AdamWFactors factors{0x1p-44, 0.9F, 0.98F, 0.1F, 0.02F, 1e-8F, 0.999F, 0.01F, 1.5F};
  for (const at::ScalarType type : {at::kLong, at::kFloat}) {
    const at::Tensor sums = (at::randn({4 * kBlockSize}) * 0x1p44).to(type);
    EXPECT_TRUE(BlockSquares(sums).allclose(BlockSquares(sums, Path::kAten), 1e-14));
    const at::Tensor fast = at::rand({3, sums.numel()});
    const at::Tensor plain = fast.clone();
    const at::Tensor decays = at::arange(4).lt(2);
    AdamWUpdate(sums, factors, decays, fast[0], fast[1], fast[2]);
    AdamWUpdate(sums, factors, decays, plain[0], plain[1], plain[2], Path::kAten);
    EXPECT_TRUE(fast.allclose(plain, 0, 1e-6));
  }
}

}  // namespace
}  // namespace lockstep::kernels
