#include "kernels/convolution/subsampling.h"

#include <algorithm>

#include "kernels/convolution/convolution.h"
#include "kernels/runtime/cpu.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/simd/simd.h"
#include "kernels/sums.h"

namespace lockstep::kernels {
namespace {

using simd::Addend;
using simd::Matrix;
using simd::OutMatrix;

constexpr int64_t Halved(int64_t size) { return (size - 1) / 2; }

// Channels stay last in memory throughout, which spares every transposition.
at::Tensor SubsamplePadded(const at::Tensor& features, const Packing& clips,
                           const SubsamplingWeights& weights) {
  std::vector<int64_t> ends(clips.sequences());
  for (int64_t clip = 0; clip < clips.sequences(); ++clip) ends[clip] = 4 * clips.length(clip) + 3;
  const int64_t frames = std::ranges::max(ends);
  // Padding that is not finite would reach the weights' gradients.
  const at::Tensor padding = IsPadding(ends, frames, features.device());
  const at::Tensor patches = features.slice(1, 0, frames)
                                 .masked_fill(padding.unsqueeze(2), 0)
                                 .unfold(1, 3, 2)
                                 .unfold(2, 3, 2)
                                 .flatten(3);
  at::Tensor x =
      at::addmm(weights.first_bias, patches.flatten(0, 2), weights.first.flatten(1).t()).relu_();
  x = x.unflatten(0, patches.sizes().slice(0, 3)).permute({0, 3, 1, 2});
  x = at::conv2d(x, weights.second, weights.second_bias, /*stride=*/2).relu_();
  return clips.Pack(x.permute({0, 2, 3, 1}).flatten(2));
}

at::Tensor SubsampleOnDevice(const at::Tensor& features, const Packing& clips,
                             const SubsamplingWeights& weights, Path path) {
  const auto inputs_of = [&](const Packing& outputs) {
    std::vector<int64_t> lengths = outputs.Lengths();
    for (int64_t& length : lengths) length = 2 * length + 1;
    return Packing(lengths, features.device());
  };
  const Packing middle = inputs_of(clips);
  const Packing first = inputs_of(middle);
  at::Tensor x = first.Pack(features).unsqueeze(2);
  x = Convolution(x, first, middle, weights.first, weights.first_bias, {.stride = 2}, path).relu();
  x = Convolution(x, middle, clips, weights.second, weights.second_bias, {.stride = 2}, path)
          .relu();
  return x.flatten(1);
}

// An image of [frame, bin, channel], and its patches as the rows of a matrix.
struct Image {
  // Calls body(a patch's elements, the image's, their count) for each use that the patches make of
  // one of the image's frames.
  template <typename Body>
  void ForEachUse(int64_t frame, OutMatrix patches, const Body& body) const {
    const int64_t end = std::min(frame / 2 + 1, patches.rows / Halved(bins));
    for (int64_t out_frame = (frame - 1) / 2; out_frame < end; ++out_frame) {
      for (int64_t bin = 0; bin < Halved(bins); ++bin) {
        body(patches.at(out_frame * Halved(bins) + bin, 3 * (frame - 2 * out_frame) * channels),
             data + (frame * bins + 2 * bin) * channels, 3 * channels);
      }
    }
  }

  void CopyToPatches(int64_t first, int64_t frames, OutMatrix patches) const {
    for (int64_t frame = first; frame < first + frames; ++frame) {
      ForEachUse(frame, patches, [](float* patch, const float* image, int64_t size) {
        std::copy_n(image, size, patch);
      });
    }
  }

  float* data;
  int64_t bins;
  int64_t channels;
};

void Relu(OutMatrix x) {
  simd::Activate({simd::Activation::kRelu, x.data, x.rows * x.columns}, x.data);
}

// Works on a few frames at a time, so that the first convolution's large output stays in the cache.
// The backward pass computes that output again.
class Subsampler {
 public:
  // `saved` has the features, then the weights in their order.
  Subsampler(const Tensors& saved, const Packing& clips, simd::Multiplier multiply)
      : clips_(clips),
        multiply_(multiply),
        features_(saved[0]),
        channels_(saved[1].size(0)),
        middle_bins_(Halved(features_.size(2))),
        out_bins_(Halved(middle_bins_)),
        // Larger weights take more frames to pay for their packing.
        frames_in_part_(8 + channels_ / 8),
        // The bias is a tenth tap, on an input of 1.
        first_(at::cat({saved[1].flatten(1).t(), saved[2].unsqueeze(0)})),
        second_(saved[3].permute({2, 3, 1, 0}).reshape({9 * channels_, channels_}).contiguous()),
        second_bias_(saved[4]),
        first_patches_(at::ones({(2 * frames_in_part_ + 1) * middle_bins_, 10}, at::kFloat)),
        middle_(at::empty({first_patches_.size(0), channels_}, at::kFloat)),
        second_patches_(at::empty({frames_in_part_ * out_bins_, 9 * channels_}, at::kFloat)) {}

  at::Tensor Forward() const {
    at::Tensor out = at::empty({clips_.rows(), out_bins_ * channels_}, at::kFloat);
    ForEachPartInTurn([&](const Part& part) {
      MultiplyMatrices(multiply_, part.second_patches.Read(), AsMatrix(second_).Read(),
                       {In(second_bias_)}, Pixels(out, part));
      Relu(Pixels(out, part));
    });
    return out;
  }

  Tensors Backward(const at::Tensor& out, const at::Tensor& gradient) const {
    const at::Tensor given = at::threshold_backward(gradient, out, 0).contiguous();
    const at::Tensor of_first = at::zeros_like(first_);
    const at::Tensor of_second = at::zeros({channels_, 9 * channels_}, at::kFloat);
    const at::Tensor of_middle = at::empty_like(middle_);
    const at::Tensor turned = second_.t().contiguous();
    ForEachPartInTurn([&](const Part& part) {
      const Matrix pixels = Pixels(given, part).Read();
      MultiplyMatrices(multiply_, pixels.Transposed(), part.second_patches.Read(),
                       Addend::Of(AsMatrix(of_second)), AsMatrix(of_second));
      MultiplyMatrices(multiply_, pixels, AsMatrix(turned).Read(), {}, part.second_patches);
      const OutMatrix sums = AsMatrix(of_middle).Rows(0, part.first_patches.rows);
      ForEachPart(2 * part.frames + 1, 1, [&](int64_t frame, int64_t) {
        const int64_t size = middle_bins_ * channels_;
        float* own = sums.data + frame * size;
        std::fill_n(own, size, 0);
        Image{sums.data, middle_bins_, channels_}.ForEachUse(
            frame, part.second_patches, [](const float* patch, float* image, int64_t count) {
              std::transform(image, image + count, patch, image, std::plus());
            });
        simd::ActivationGradients({simd::Activation::kRelu, In(middle_) + frame * size, size}, own,
                                  own, nullptr);
      });
      MultiplyMatrices(simd::Multiply, part.first_patches.Read().Transposed(), sums.Read(),
                       Addend::Of(AsMatrix(of_first)), AsMatrix(of_first));
    });
    return {of_first.slice(0, 0, 9).t().reshape({channels_, 1, 3, 3}), of_first[9],
            of_second.view({channels_, 3, 3, channels_}).permute({0, 3, 1, 2}),
            SumAlong(given.view({-1, channels_}), 0)[0]};
  }

 private:
  struct Part {
    int64_t first_row;
    int64_t frames;
    OutMatrix first_patches;
    OutMatrix second_patches;
  };

  OutMatrix Pixels(const at::Tensor& x, const Part& part) const {
    return {Out(x) + part.first_row * x.size(1), part.frames * out_bins_, channels_, channels_};
  }

  // Fills both kinds of patches and the middle for each call.
  void ForEachPartInTurn(absl::FunctionRef<void(const Part&)> body) const {
    for (int64_t clip = 0; clip < clips_.sequences(); ++clip) {
      for (int64_t first = 0; first < clips_.length(clip); first += frames_in_part_) {
        const int64_t frames = std::min(frames_in_part_, clips_.length(clip) - first);
        const Part part{clips_.start(clip) + first, frames,
                        AsMatrix(first_patches_).Rows(0, (2 * frames + 1) * middle_bins_),
                        AsMatrix(second_patches_).Rows(0, frames * out_bins_)};
        float* input = Out(features_) + clip * features_.stride(0) + 4 * first * features_.size(2);
        ForEachPart(2 * frames + 1, 4, [&](int64_t frame, int64_t count) {
          const OutMatrix patches =
              part.first_patches.Rows(frame * middle_bins_, count * middle_bins_);
          Image{input + 2 * frame * features_.size(2), features_.size(2), 1}.CopyToPatches(
              0, 2 * count + 1, patches);
          const OutMatrix middle = AsMatrix(middle_).Rows(frame * middle_bins_, patches.rows);
          simd::Multiply(patches.Read(), Rows(first_), {}, middle);
          Relu(middle);
          Image{Out(middle_), middle_bins_, channels_}.CopyToPatches(frame, count,
                                                                     part.second_patches);
        });
        body(part);
      }
    }
  }

  const Packing& clips_;
  const simd::Multiplier multiply_;  // It is for the second convolution.
  const at::Tensor features_;
  const int64_t channels_;
  const int64_t middle_bins_;
  const int64_t out_bins_;
  const int64_t frames_in_part_;
  const at::Tensor first_;
  const at::Tensor second_;
  const at::Tensor second_bias_;
  const at::Tensor first_patches_;
  const at::Tensor middle_;
  const at::Tensor second_patches_;
};

}  // namespace

at::Tensor Subsample(const at::Tensor& features, const Packing& out_frames,
                     const SubsamplingWeights& weights, Path path) {
  CHECK(features.size(0) == out_frames.sequences() &&
        features.size(1) >= 4 * out_frames.longest() + 3);
  if (UsesDeviceCode(path, features)) return SubsampleOnDevice(features, out_frames, weights, path);
  if (!UsesVectorProducts(path, features)) return SubsamplePadded(features, out_frames, weights);
  const Tensors inputs{weights.first, weights.first_bias, weights.second, weights.second_bias};
  const simd::Multiplier multiply = MultiplierFor(features);
  const auto forward = [&](Tensors& saved) {
    saved = inputs;
    saved.insert(saved.begin(), features.contiguous());
    return saved.emplace_back(Subsampler(saved, out_frames, multiply).Forward());
  };
  return Differentiable(
      inputs, forward, [out_frames, multiply](const at::Tensor& gradient, const Tensors& saved) {
        return Subsampler(saved, out_frames, multiply).Backward(saved.back(), gradient);
      });
}

}  // namespace lockstep::kernels
