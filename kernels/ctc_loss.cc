#include "kernels/ctc_loss.h"

#include "kernels/device/ctc_work.h"
#include "kernels/device/launch.h"
#include "kernels/runtime/differentiable.h"
#include "kernels/runtime/transfer.h"

namespace lockstep::kernels {
namespace {

// Where it is needed, the gradient is computed at once, as it takes less room than the paths.
at::Tensor OrderedCtc(const at::Tensor& scores, const at::Tensor& targets, int blank, Path path,
                      Tensors& saved) {
  const int64_t clips = scores.size(0);
  const int64_t frames = scores.size(1);
  const int64_t max_tokens = targets.size(1) - 2;
  const at::Tensor paths = scores.new_empty({clips, 2, frames, 2 * max_tokens + 1});
  at::Tensor losses = scores.new_empty({clips});
  const device::CtcProblem problem{.log_probabilities = scores.const_data_ptr<float>(),
                                   .targets = targets.const_data_ptr<int64_t>(),
                                   .paths = paths.data_ptr<float>(),
                                   .losses = losses.data_ptr<float>(),
                                   .max_frames = frames,
                                   .max_tokens = max_tokens,
                                   .symbols = scores.size(2),
                                   .blank = blank};
  device::Launch(device::CtcPaths{problem}, 2 * clips, scores.device(), path);
  if (scores.requires_grad()) {
    const at::Tensor gradient = scores.new_zeros(scores.sizes());
    device::Launch(device::CtcGradient{problem, gradient.data_ptr<float>()},
                   clips * device::CeilDivide(frames, device::CtcGradient::kFramesInGroup),
                   scores.device(), path);
    saved = {gradient};
  }
  return losses;
}

}  // namespace

at::Tensor CtcLosses(const at::Tensor& log_probabilities, std::span<const int64_t> frames,
                     std::span<const std::vector<int>> targets, int blank, Path path) {
  std::vector<int64_t> lengths(targets.size());
  std::ranges::transform(targets, lengths.begin(), &std::vector<int>::size);
  const at::Tensor table =
      at::zeros({std::ssize(targets), 2 + std::ranges::max(lengths)}, at::kLong);
  for (int64_t clip = 0; clip < std::ssize(targets); ++clip) {
    int64_t* row = table.data_ptr<int64_t>() + clip * table.size(1);
    row[0] = frames[clip];
    row[1] = lengths[clip];
    std::ranges::copy(targets[clip], row + 2);
  }
  if (path != Path::kAten) {
    const at::Tensor scores = log_probabilities.contiguous();
    return Differentiable(
        {scores},
        [&](Tensors& saved) {
          return OrderedCtc(scores, ToDevice(table, scores.device()), blank, path, saved);
        },
        [](const at::Tensor& gradient, const Tensors& saved) {
          return Tensors{saved[0] * gradient.reshape({-1, 1, 1})};
        });
  }
  return at::ctc_loss(log_probabilities.transpose(0, 1), table.slice(1, 2),
                      at::IntArrayRef(frames.data(), frames.size()), lengths, blank,
                      at::Reduction::None);
}

}  // namespace lockstep::kernels
