#include "data/audio/recording.h"

#include <absl/base/no_destructor.h>

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include "base/shipped.h"
#include "base/status.h"
#include "data/audio/sndfile_track.h"

namespace lockstep {
namespace {

TrackBytes BytesOf(const AudioBytes& file, const AudioPart& part) {
  const AudioBytes bytes = file.Range(part.start, part.size);
  return {bytes.size, std::bind_front(&AudioBytes::Read, bytes)};
}

TrackOr ScanWithFfmpeg(const TrackBytes& bytes) {
  static const absl::NoDestructor<absl::StatusOr<void*>> scan(
      LoadShippedModule("data/audio/liblockstep_ffmpeg.so", "kLockstepScanWithFfmpeg"));
  RETURN_IF_ERROR(At("only FFmpeg could read it", scan->status()));
  return (*static_cast<const ScanTrack*>(**scan))(bytes);
}

struct Remembered {
  std::mutex mutex;
  std::unordered_map<uint64_t, std::shared_ptr<const Recording>> by_fingerprint;
};

}  // namespace

absl::StatusOr<std::shared_ptr<const Recording>> Recording::Of(const AudioSource& source,
                                                               const AudioBytes& bytes) {
  static absl::NoDestructor<Remembered> remembered;
  const uint64_t fingerprint = source.Fingerprint() + bytes.size;
  if (const std::scoped_lock lock(remembered->mutex);
      remembered->by_fingerprint.contains(fingerprint)) {
    return remembered->by_fingerprint[fingerprint];
  }
  auto recording = std::make_shared<Recording>();
  RETURN_IF_ERROR(recording->FindParts(bytes, source.is_open_ended()));
  RETURN_IF_ERROR(recording->ScanParts(bytes));
  RETURN_IF_ERROR(recording->AddUpParts(bytes));
  constexpr int64_t kLongSeconds = 40;
  const AudioHeader& header = recording->header();
  if (!header.is_plain && header.samples > kLongSeconds * header.sample_rate) {
    const std::scoped_lock lock(remembered->mutex);
    remembered->by_fingerprint[fingerprint] = recording;
  }
  return recording;
}

absl::Status Recording::FindParts(const AudioBytes& bytes, bool only_first) {
  constexpr size_t kMaxParts = 100'000;
  for (int64_t end = 0; end < bytes.size && (parts_.empty() || !only_first);) {
    ASSIGN_OR_RETURN(AudioPart part, At(end == 0 ? "" : absl::StrCat("the part from byte ", end),
                                        FirstPart(bytes.Range(end))));
    // Padding or a tag may follow the last part.
    constexpr int64_t kMaxTrailerBytes = 64 << 10;
    if (part.size == 0 || (end > 0 && !part.has_known_start && part.size <= kMaxTrailerBytes))
      break;
    if (parts_.size() == kMaxParts)
      return BadInput("joins more than the limit of ", kMaxParts, " files");
    part.start += end;
    end = part.start + part.size;
    parts_.push_back({.place = part});
  }
  return parts_.empty() ? BadInput("holds no samples") : absl::OkStatus();
}

absl::Status Recording::ScanParts(const AudioBytes& bytes) {
  // One decoder reads all parts, since the two give Opus at different rates.
  const auto suits_sndfile = [&](Part& part) -> absl::StatusOr<bool> {
    if (part.place.needs_ffmpeg) return false;
    const absl::StatusOr<AudioHeader> header =
        ProbeWithSndfile(bytes.Range(part.place.start, part.place.size));
    if (absl::IsUnimplemented(header.status())) return false;
    ASSIGN_OR_RETURN(part.header, header);
    return true;
  };
  bool all_suit = true;
  for (auto part = parts_.begin(); all_suit && part != parts_.end(); ++part) {
    ASSIGN_OR_RETURN(all_suit, suits_sndfile(*part));
  }
  if (all_suit) return absl::OkStatus();
  for (Part& part : parts_) {
    const bool is_first = &part == parts_.data();
    ASSIGN_OR_RETURN(part.track,
                     At(is_first ? "" : absl::StrCat("the part from byte ", part.place.start),
                        ScanWithFfmpeg(BytesOf(bytes, part.place))));
    part.header = part.track->header();
  }
  return absl::OkStatus();
}

absl::Status Recording::AddUpParts(const AudioBytes& bytes) {
  const Part& first = parts_[0];
  header_ = {.sample_rate = first.header.sample_rate,
             .is_plain = first.track == nullptr && first.place.size == bytes.size};
  for (const Part& part : parts_) {
    if (part.header.sample_rate != header_.sample_rate) {
      return BadInput("joins audio at ", header_.sample_rate, " and at ", part.header.sample_rate,
                      " Hz; convert it to one rate, as with `ffmpeg -i FILE one.flac`");
    }
    if (__builtin_add_overflow(header_.samples, part.header.samples, &header_.samples))
      return BadInput("states an impossible length");
    header_.channels = std::max(header_.channels, part.header.channels);
  }
  return absl::OkStatus();
}

absl::Status Recording::Read(const AudioBytes& bytes, int64_t start, int64_t count,
                             SampleSink sink) const {
  for (const Part& part : parts_) {
    const int64_t within = std::min(count, part.header.samples - start);
    if (within > 0) {
      RETURN_IF_ERROR(part.track != nullptr
                          ? part.track->Read(BytesOf(bytes, part.place), start, within, sink)
                          : ReadWithSndfile(bytes.Range(part.place.start, part.place.size),
                                            header_.sample_rate, start, within, sink));
      count -= within;
    }
    start = std::max<int64_t>(start - part.header.samples, 0);
  }
  return count == 0 ? absl::OkStatus() : BadInput("has changed since it was listed");
}

}  // namespace lockstep
