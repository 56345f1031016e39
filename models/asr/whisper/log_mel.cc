// The Fourier transform of a frame is a matrix product, whose bits are the same on every processor.
// The window is symmetric about the frame's middle, so the cosines need only the sum of the two
// samples at each distance from there, and the sines only their difference.
#include "models/asr/whisper/log_mel.h"

#include <numbers>

#include "base/portable_math.h"
#include "data/features/filter_bank.h"
#include "kernels/simd/product.h"
#include "kernels/simd/simd.h"

namespace lockstep {
namespace {

constexpr int64_t kDistances = kFrameLength / 2;
constexpr int64_t kFrequencies = kFrameLength / 2 + 1;
constexpr float kLeastPower = 1e-10F;

// Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and logarithmic above.
constexpr double kKneeHertz = 1000;
constexpr double kKneeMel = 15;
constexpr double kHighestHertz = kFeatureSampleRate / 2.0;

// Returns triangles of equal area.
std::vector<float> MelFilters(int64_t bins) {
  const double log_step = portable::Log(6.4) / 27;
  const double highest_mel = kKneeMel + portable::Log(kHighestHertz / kKneeHertz) / log_step;
  const auto corner = [&](int64_t index) {
    const double mel = highest_mel * index / (bins + 1);
    return kKneeHertz *
           (mel < kKneeMel ? mel / kKneeMel : portable::Exp((mel - kKneeMel) * log_step));
  };
  std::vector<float> filters(kFrequencies * bins);
  for (int64_t bin = 0; bin < bins; ++bin) {
    const auto [low, peak, high] = std::array{corner(bin), corner(bin + 1), corner(bin + 2)};
    for (int64_t frequency = 0; frequency < kFrequencies; ++frequency) {
      const double hertz = kHighestHertz * frequency / (kFrequencies - 1);
      const double height = std::min((hertz - low) / (peak - low), (high - hertz) / (high - peak));
      filters[frequency * bins + bin] =
          static_cast<float>(std::max(height, 0.0) * 2 / (high - low));
    }
  }
  return filters;
}

std::vector<float> WindowedWaves(double (*wave)(double)) {
  constexpr double kStep = 2 * std::numbers::pi / kFrameLength;
  std::vector<float> waves;
  waves.reserve(kDistances * kFrequencies);
  for (int64_t distance = 0; distance < kDistances; ++distance) {
    // The middle sample is added to itself.
    const double hann = distance == 0 ? 0.5 : (1 + portable::Cos(kStep * distance)) / 2;
    for (int64_t frequency = 0; frequency < kFrequencies; ++frequency)
      waves.push_back(static_cast<float>(hann * wave(kStep * distance * frequency)));
  }
  return waves;
}

// Returns [frame, frequency]. `sign` is 1 for the cosines and -1 for the sines.
std::vector<float> Amplitudes(const float* first_middle, int64_t frames, float sign,
                              const std::vector<float>& waves) {
  std::vector<float> folded(frames * kDistances);
  for (int64_t frame = 0; frame < frames; ++frame) {
    const float* middle = first_middle + frame * kFrameShift;
    for (int64_t i = 0; i < kDistances; ++i)
      folded[frame * kDistances + i] = middle[i] + sign * middle[-i];
  }
  std::vector<float> amplitudes(frames * kFrequencies);
  simd::Multiply({folded.data(), frames, kDistances, kDistances},
                 {waves.data(), kDistances, kFrequencies, kFrequencies}, {},
                 {amplitudes.data(), frames, kFrequencies, kFrequencies});
  return amplitudes;
}

}  // namespace

LogMel::LogMel(int64_t mel_bins, int64_t window_samples)
    : window_samples_(window_samples),
      mel_bins_(mel_bins),
      cosines_(WindowedWaves(portable::Cos)),
      sines_(WindowedWaves(portable::Sin)),
      filters_(MelFilters(mel_bins)) {}

at::Tensor LogMel::operator()(std::span<const float> samples) const {
  const int64_t size = std::min(std::ssize(samples), window_samples_);
  std::vector<float> padded(window_samples_ + 2 * kDistances);
  float* window = &padded[kDistances];
  std::copy_n(samples.begin(), size, window);
  for (int64_t i = 1; i < kDistances; ++i) {
    window[-i] = window[i];
    window[window_samples_ - 1 + i] = window[window_samples_ - 1 - i];
  }
  const at::Tensor levels = at::zeros({window_samples_ / kFrameShift, mel_bins_}, at::kFloat);
  // The frames after these have only zeros.
  const int64_t frames = std::min(levels.size(0), (size + kDistances) / kFrameShift + 1);
  std::vector<float> powers = Amplitudes(window, frames, 1, cosines_);
  std::ranges::transform(powers, Amplitudes(window, frames, -1, sines_), powers.begin(),
                         [](float even, float odd) { return even * even + odd * odd; });
  float* values = levels.data_ptr<float>();
  simd::Multiply({powers.data(), frames, kFrequencies, kFrequencies},
                 {filters_.data(), kFrequencies, mel_bins_, mel_bins_}, {},
                 {values, frames, mel_bins_, mel_bins_});
  levels.clamp_min_(kLeastPower);
  simd::Log(values, levels.numel(), values);
  levels.mul_(std::numbers::log10e);
  // All that is more than 80 dB below the loudest counts as equally quiet.
  return levels.clamp_min_(levels.max().item<float>() - 8).add_(4).div_(4);
}

}  // namespace lockstep
