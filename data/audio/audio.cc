#include "data/audio/audio.h"

#include <absl/base/no_destructor.h>
#include <soxr.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <mutex>
#include <numeric>
#include <set>

#include "base/status.h"
#include "data/audio/recording.h"
#include "data/audio/sndfile_track.h"
#include "data/audio/speed_change.h"

namespace lockstep {
namespace {

constexpr int kMinSampleRate = 1000;
constexpr int kMaxSampleRate = 768'000;

// One channel of a clip, or the mean of all.
struct Mono {
  void Add(std::span<const float> interleaved, int channels, int wanted) {
    if (channels == 1) {
      samples.insert(samples.end(), interleaved.begin(), interleaved.end());
      return;
    }
    const size_t first = samples.size();
    samples.resize(first + interleaved.size() / channels);
    const float* frame = interleaved.data();
    for (float& sample : std::span(samples).subspan(first)) {
      sample = wanted == kAllChannels ? std::accumulate(frame, frame + channels, 0.0F) / channels
                                      : frame[std::min(wanted, channels - 1)];
      frame += channels;
    }
    if (wanted != kAllChannels) return;
    // Every few samples are enough for an estimate.
    for (size_t i = 0; first + i < samples.size(); i += 7) {
      first_channel_energy += interleaved[i * channels] * interleaved[i * channels];
      sum_energy += samples[first + i] * samples[first + i] * channels * channels;
    }
  }

  std::vector<float> samples;
  double first_channel_energy = 0;
  double sum_energy = 0;
};

absl::Status Decode(const AudioClip& clip, const AudioBytes& bytes, SampleSink sink) {
  if (clip.is_plain)
    return ReadWithSndfile(bytes, clip.sample_rate, clip.start, clip.samples, sink);
  ASSIGN_OR_RETURN(const auto recording, Recording::Of(clip.source, bytes));
  if (recording->header().sample_rate != clip.sample_rate)
    return BadInput("has changed since it was listed");
  return recording->Read(bytes, clip.start, clip.samples, sink);
}

bool Exceeds(std::span<const float> samples, float limit) {
  // A loop that does not stop early is vectorized.
  int32_t beyond = 0;
  for (const float sample : samples) beyond |= std::abs(sample) <= limit ? 0 : 1;
  return beyond != 0;
}

absl::StatusOr<std::vector<float>> ReadMono(const AudioClip& clip, bool afresh, AudioDoubt doubt) {
  ASSIGN_OR_RETURN(const AudioBytes bytes, OpenAudioBytes(clip.source, afresh));
  Mono mono;
  mono.samples.reserve(clip.samples);
  RETURN_IF_ERROR(
      At(clip.source.Name(), Decode(clip, bytes, [&](std::span<const float> samples, int channels) {
           mono.Add(samples, channels, clip.channel);
         })));
  if (mono.sum_energy < 0.02 * mono.first_channel_energy) {
    doubt(clip,
          "its channels are of opposite phase and cancel, so their mean is nearly silent; keep "
          "one channel, or name one in the field \"channel\"");
  }
  // Lossy codecs overshoot full scale a little.
  constexpr float kLoud = 16;
  constexpr float kMaxSample = 1e6;
  if (!Exceeds(mono.samples, kLoud)) return std::move(mono.samples);
  if (Exceeds(mono.samples, kMaxSample))
    return BadInput(clip.source.Name(), ": holds samples that are not finite, or beyond ",
                    kMaxSample);
  doubt(clip,
        "its samples reach far beyond the full scale of 1, as floats on the scale of 16-bit "
        "integers do; divide them by 32768");
  return std::move(mono.samples);
}

// A scheduler sends the signal that pauses a run to its commands too, so those get further tries.
absl::StatusOr<std::vector<float>> ReadMonoPatiently(const AudioClip& clip, AudioDoubt doubt) {
  absl::StatusOr<std::vector<float>> samples = ReadMono(clip, /*afresh=*/false, doubt);
  for (int tries = 2;
       tries > 0 && clip.source.is_command && absl::IsInvalidArgument(samples.status()); --tries)
    samples = ReadMono(clip, /*afresh=*/true, doubt);
  return samples;
}

}  // namespace

absl::StatusOr<AudioHeader> ProbeAudio(const AudioSource& source) {
  ASSIGN_OR_RETURN(const AudioBytes bytes, OpenAudioBytes(source));
  if (bytes.size == 0)
    return BadInput(source.Name(), source.is_command ? ": prints nothing" : ": the file is empty");
  ASSIGN_OR_RETURN(const auto recording, At(source.Name(), Recording::Of(source, bytes)));
  const AudioHeader& header = recording->header();
  if (header.sample_rate < kMinSampleRate || header.sample_rate > kMaxSampleRate) {
    return BadInput(source.Name(), ": its rate of ", header.sample_rate, " Hz is not from ",
                    kMinSampleRate, " to ", kMaxSampleRate);
  }
  if (header.samples <= 0) return BadInput(source.Name(), ": holds no samples");
  return header;
}

void WarnOfAudio(const AudioClip& clip, std::string_view cause) {
  constexpr size_t kMaxWarnings = 10;
  static std::mutex mutex;
  static absl::NoDestructor<std::set<std::string>> named;
  const std::scoped_lock lock(mutex);
  if (named->size() < kMaxWarnings && named->insert(clip.source.Name()).second)
    std::cerr << absl::StrCat("warning: ", clip.source.Name(), ": ", cause, "\n");
}

int64_t ResampledLength(const AudioClip& clip, int sample_rate, double speed) {
  return std::llround(static_cast<double>(clip.samples) * sample_rate /
                      (clip.sample_rate * clip.speed * speed));
}

absl::StatusOr<std::vector<float>> ReadAudio(const AudioClip& clip, int sample_rate, double speed,
                                             AudioDoubt doubt) {
  ASSIGN_OR_RETURN(std::vector<float> samples, ReadMonoPatiently(clip, doubt));
  const double played_rate = clip.sample_rate * clip.speed * speed;
  if (played_rate == sample_rate) return samples;
  const int64_t size = ResampledLength(clip, sample_rate, speed);
  if (clip.sample_rate == sample_rate) {
    if (auto changed = ChangeSpeed(samples, clip.speed * speed, size)) return *std::move(changed);
  }
  std::vector<float> resampled(size);
  const soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
  // Threads need no lock: with linear phase, soxr's vector engine uses none of its shared tables.
  if (const soxr_error_t error =
          soxr_oneshot(played_rate, sample_rate, 1, samples.data(), samples.size(), nullptr,
                       resampled.data(), resampled.size(), nullptr, nullptr, &quality, nullptr)) {
    return absl::InternalError(absl::StrCat(clip.source.Name(), ": cannot resample: ", error));
  }
  return resampled;
}

}  // namespace lockstep
