// Recordings: the search for their parts, and both decoders.

#include <glog/logging.h>

#include "data/audio/audio.h"
#include "tools/fuzz/fuzzer.h"

namespace lockstep {

void Fuzz(const std::filesystem::path&, std::span<const std::filesystem::path> files) {
  const AudioSource source{.path = files[0]};
  const absl::StatusOr<AudioHeader> header = ProbeAudio(source);
  if (!header.ok()) return;
  AudioClip clip = AudioClip::Whole(source, *header);
  clip.samples = std::min<int64_t>(header->samples, 8000);
  for (const int64_t start : {int64_t{0}, header->samples - clip.samples}) {
    // Some codecs are decoded up to a segment, and a few bytes can state hours.
    clip.start = std::min<int64_t>(start, 1'000'000);
    const auto samples =
        ReadAudio(clip, clip.sample_rate, 1, [](const AudioClip&, std::string_view) {});
    CHECK(!samples.ok() || std::ssize(*samples) == clip.samples);
  }
}

}  // namespace lockstep
