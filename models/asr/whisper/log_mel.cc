#include "models/asr/whisper/log_mel.h"

#include <cmath>

#include "data/features/filter_bank.h"
#include "models/nn/autocast.h"

namespace lockstep {
namespace {

// Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
constexpr double kHighestHertz = kFeatureSampleRate / 2.0;

// Returns triangles of equal area.
at::Tensor MelFilters(int64_t bins) {
  const double log_step = std::log(6.4) / 27;
  const at::Tensor mels = at::linspace(
      0, kKneeMel + std::log(kHighestHertz / kKneeHertz) / log_step, bins + 2, at::kDouble);
  const at::Tensor corners = kKneeHertz * at::where(mels < kKneeMel, mels / kKneeMel,
                                                    ((mels - kKneeMel) * log_step).exp());
  const at::Tensor low = corners.narrow(0, 0, bins);
  const at::Tensor peak = corners.narrow(0, 1, bins);
  const at::Tensor high = corners.narrow(0, 2, bins);
  const at::Tensor hertz =
      at::linspace(0, kHighestHertz, kFrameLength / 2 + 1, at::kDouble).unsqueeze(1);
  const at::Tensor triangles =
      at::minimum((hertz - low) / (peak - low), (high - hertz) / (high - peak)).relu();
  return (triangles * 2 / (high - low)).to(at::kFloat);
}

}  // namespace

LogMel::LogMel(int64_t mel_bins, int64_t window_samples)
    : window_samples_(window_samples),
      hann_(at::hann_window(kFrameLength, at::kFloat)),
      filters_(MelFilters(mel_bins)) {}

at::Tensor LogMel::operator()(std::span<const float> samples) const {
  const Autocast off(at::kCPU, at::kFloat);
  const at::Tensor window = at::zeros({1, window_samples_}, at::kFloat);
  std::copy_n(samples.begin(), std::min(std::ssize(samples), window_samples_),
              window.data_ptr<float>());
  const at::Tensor frames = at::reflection_pad1d(window, {kFrameLength / 2, kFrameLength / 2})
                                .squeeze(0)
                                .unfold(0, kFrameLength, kFrameShift)
                                .narrow(0, 0, window_samples_ / kFrameShift);
  const at::Tensor squares = at::view_as_real(at::fft_rfft(frames * hann_)).square();
  const at::Tensor levels =
      (squares.select(2, 0) + squares.select(2, 1)).mm(filters_).clamp_min_(1e-10).log10_();
  // All that is more than 80 dB below the loudest counts as equally quiet.
  return levels.clamp_min_(levels.max().item<float>() - 8).add_(4).div_(4);
}

}  // namespace lockstep
