// Each kernel beside its ATen form on one thread, forward and backward, at the sizes of a
// micro-batch of conformer-base or t5-small.
#include <ATen/autocast_mode.h>
#include <absl/cleanup/cleanup.h>
#include <benchmark/benchmark.h>

#include "kernels/activation.h"
#include "kernels/attention/attention.h"
#include "kernels/choose_tokens.h"
#include "kernels/convolution/depthwise_convolution.h"
#include "kernels/convolution/subsampling.h"
#include "kernels/dropout.h"
#include "kernels/linear.h"
#include "kernels/norm.h"
#include "kernels/runtime/heap.h"
#include "kernels/runtime/weight_matrix.h"
#include "kernels/simd/processor.h"
#include "kernels/softmax.h"
#include "kernels/update/adamw.h"
#include "kernels/update/gradient_sum.h"

namespace lockstep::kernels {
namespace {

using Tensors = std::vector<at::Tensor>;
using Shapes = std::vector<std::vector<int64_t>>;

constexpr RandomKey kKey(1);

// The kernel gets random inputs. If its result has a gradient, the backward pass is timed too.
void Register(const std::string& name, const Shapes& shapes,
              const std::function<at::Tensor(const Tensors&, Path)>& kernel,
              bool with_aten = true) {
  for (const auto& [label, path] :
       {std::pair{"/lockstep", Path::kFastest}, {"/aten", Path::kAten}}) {
    if (path == Path::kAten && !with_aten) continue;
    benchmark::RegisterBenchmark(name + label, [=](benchmark::State& state) {
      Tensors inputs(shapes.size());
      std::ranges::transform(shapes, inputs.begin(),
                             [](const auto& shape) { return at::rand(shape).requires_grad_(); });
      const at::Tensor upstream = at::rand_like(kernel(inputs, path), at::kFloat);
      while (state.KeepRunning()) {
        const at::Tensor out = kernel(inputs, path);
        if (out.requires_grad())
          torch::autograd::grad({out}, inputs, {upstream}, false, false, /*allow_unused=*/true);
      }
    })->Unit(benchmark::kMillisecond);
  }
}

void RegisterLayers() {
  const Packing clips(std::vector<int64_t>{170, 165, 160, 155}, at::kCPU);
  const Packing abstracts(std::vector<int64_t>{250, 246, 242, 238, 234, 230, 226, 222}, at::kCPU);
  const int64_t frames = clips.rows();
  const int64_t tokens = abstracts.rows();
  Register("linear", {{frames, 256}, {2048, 256}, {2048}},
           [](const Tensors& x, Path path) { return Linear(x[0], x[1], x[2], path); });
  Register("square_product", Shapes(2, {2048, 2048}), [](const Tensors& x, Path path) {
    return Linear(x[0].detach(), x[1].detach(), {}, path);
  });
  // Without instructions for bf16, ATen would take minutes.
  Register(
      "bf16_product", Shapes(2, {2048, 2048}),
      [](const Tensors& x, Path path) {
        at::autocast::set_autocast_dtype(at::kCPU, at::kBFloat16);
        at::autocast::set_autocast_enabled(at::kCPU, true);
        const absl::Cleanup off = [] { at::autocast::set_autocast_enabled(at::kCPU, false); };
        return Linear(x[0].detach(), x[1].detach(), {}, path);
      },
      /*with_aten=*/simd::UsableDotInstructions().bf16);
  // The time includes that of packing the weight.
  Register(
      "int8_product", Shapes(2, {2048, 2048}),
      [](const Tensors& x, Path) {
        const Int8Scope scope({});
        return Linear(x[0].detach(), x[1].detach());
      },
      /*with_aten=*/false);
  Register("linear_of_a_decoder_step", {{16, 512}, {32128, 512}}, [](const Tensors& x, Path path) {
    return Linear(x[0].detach(), x[1].detach(), {}, path);
  });
  Register("layer_norm", {{frames, 256}, {256}, {256}},
           [](const Tensors& x, Path path) { return LayerNorm(x[0], x[1], x[2], 1e-5, path); });
  Register("rms_norm", {{tokens, 512}, {512}},
           [](const Tensors& x, Path path) { return RmsNorm(x[0], x[1], 1e-6, path); });
  // Our masks are slow in ATen's operations, so the other side has ATen's own dropout.
  Register("add_dropout", {{frames, 256}, {frames, 256}}, [](const Tensors& x, Path path) {
    return path == Path::kAten ? x[0] + at::dropout(x[1], 0.1, true)
                               : AddDropout(x[0], 1, x[1], 0.1, kKey);
  });
  Register("silu_dropout", {{frames, 2048}}, [](const Tensors& x, Path path) {
    return path == Path::kAten ? at::dropout(at::silu(x[0]), 0.1, true)
                               : ActivateAndDrop(Activation::kSilu, x[0], {}, 0.1, kKey);
  });
  Register("relu_dropout", {{tokens, 2048}}, [](const Tensors& x, Path path) {
    return path == Path::kAten ? at::dropout(at::relu(x[0]), 0.1, true)
                               : ActivateAndDrop(Activation::kRelu, x[0], {}, 0.1, kKey);
  });
  Register("gelu", {{tokens, 2048}}, [](const Tensors& x, Path path) {
    return ActivateAndDrop(Activation::kGelu, x[0], {}, 0, kKey, path);
  });
  Register("log_softmax", {{256, 32128}},
           [](const Tensors& x, Path path) { return LogSoftmax(x[0], path); });
  Register("attention", Shapes(3, {frames, 256}), [=](const Tensors& x, Path path) {
    return Attention(x[0], clips, {x[1], x[2]}, clips, {.heads = 4, .scale = 0.125}, path);
  });
  Register("attention_with_bias", {{tokens, 512}, {tokens, 512}, {tokens, 512}, {8, 499}},
           [=](const Tensors& x, Path path) {
             return Attention(x[0], abstracts, {x[1], x[2]}, abstracts,
                              {.heads = 8, .offset_bias = x[3]}, path);
           });
  Register("depthwise_convolution", {{frames, 256}, {256, 1, 15}, {256}},
           [=](const Tensors& x, Path path) {
             return DepthwiseConvolution(x[0], clips, x[1], x[2], path);
           });
  Register("subsampling", {{4, 683, 80}, {256, 1, 3, 3}, {256}, {256, 256, 3, 3}, {256}},
           [=](const Tensors& x, Path path) {
             return Subsample(x[0].detach(), clips, {x[1], x[2], x[3], x[4]}, path);
           });
  Register("sample_tokens", {{8, 32128}}, [](const Tensors& x, Path path) {
    if (path == Path::kAten) return x[0].detach().multinomial(1);
    return at::scalar_tensor(ChooseTokens(x[0], std::vector(8, std::optional(kKey)))[0].token);
  });
}

void RegisterUpdate() {
  constexpr int64_t kSize = 16 << 20;
  const at::Tensor sums = at::ones({kSize}, at::kLong);
  at::Tensor overflow = at::zeros({}, at::kLong);
  const at::Tensor decays = at::ones({kSize / kBlockSize}, at::kBool);
  Register("add_as_integers", {{kSize}}, [=](const Tensors& x, Path path) {
    AddAsIntegers({{{x[0].detach(), sums, /*overwrite=*/false}}}, 1, 8, overflow, path);
    return overflow;
  });
  Register("block_squares", {},
           [=](const Tensors&, Path path) { return BlockSquares(sums, path); });
  Register("adamw", Shapes(3, {kSize}), [=](const Tensors& x, Path path) {
    AdamWUpdate(sums, {0x1p-44, 0.9F, 0.98F, 0.1F, 0.02F, 1e-8F, 0.999F, 0.01F, 1.5F}, decays,
                x[0].detach(), x[1].detach(), x[2].detach(), path);
    return overflow;
  });
}

}  // namespace
}  // namespace lockstep::kernels

int main(int count, char** arguments) {
  benchmark::Initialize(&count, arguments);
  if (benchmark::ReportUnrecognizedArguments(count, arguments)) return 2;
  lockstep::KeepFreedMemory();
  at::set_num_threads(1);
  lockstep::kernels::RegisterLayers();
  lockstep::kernels::RegisterUpdate();
  benchmark::RunSpecifiedBenchmarks();
}
