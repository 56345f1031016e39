// The Track that FFmpeg decodes. This is a module of its own, which a program loads when a file
// needs it, because FFmpeg's libraries are large.

#include <algorithm>
#include <atomic>

#include "base/status.h"
#include "data/audio/ffmpeg/ffmpeg_index.h"

namespace lockstep::ffmpeg {
namespace {

// Opening a long MP4 file reads its whole table of packets, so each thread keeps its last demuxer.
struct KeptDemuxer {
  int64_t track = -1;
  std::unique_ptr<Demuxer> demuxer;
};

// Passes the wanted samples of a stream on, and drops the others.
struct Window {
  void Take(std::span<const float> samples, int channels) {
    const int64_t size = std::ssize(samples) / channels;
    const int64_t first = std::clamp<int64_t>(start - position, 0, size);
    const int64_t last = std::clamp<int64_t>(end - position, 0, size);
    if (first < last) sink(samples.subspan(first * channels, (last - first) * channels), channels);
    position += size;
  }

  int64_t start;
  int64_t end;
  SampleSink sink;
  int64_t position = 0;
};

class FfmpegTrack final : public Track {
 public:
  explicit FfmpegTrack(Index index) : index_(std::move(index)) {}

  const AudioHeader& header() const override { return index_.header; }

  absl::Status Read(const TrackBytes& bytes, int64_t start, int64_t count,
                    SampleSink sink) const override {
    Window window{index_.lead + start, index_.lead + start + count, sink};
    const auto& points = index_.points;
    const int64_t point =
        std::ranges::upper_bound(points, window.start, {}, &SeekPoint::sample) - points.begin() - 1;
    const Owned<AVPacket> packet(av_packet_alloc());
    // A new decoder needs some packets before its samples are right, so it starts a point early.
    ASSIGN_OR_RETURN(Demuxer* const demuxer, GoTo(bytes, std::max<int64_t>(point - 1, 0), *packet));
    ASSIGN_OR_RETURN(Decoder decoder, Decoder::Create(demuxer->audio()));
    bool has_packet = true;
    while (has_packet && point > 0 && packet->pos < points[point].position) {
      decoder.Decode(packet.get(), [](const AVFrame&) {});
      ASSIGN_OR_RETURN(has_packet, demuxer->Next(*packet));
    }
    window.position = points[point].sample;
    bool is_sound = true;
    while (has_packet && is_sound && window.position < window.end) {
      is_sound = Pass(decoder, packet.get(), window);
      ASSIGN_OR_RETURN(has_packet, demuxer->Next(*packet));
    }
    if (is_sound && window.position < window.end && index_.packet_samples == 0)
      is_sound = Pass(decoder, nullptr, window);
    if (is_sound && window.position >= window.end) return absl::OkStatus();
    return BadInput("damaged or truncated after sample ", window.position - index_.lead);
  }

 private:
  // Returns a demuxer that has just read the packet of that seek point.
  absl::StatusOr<Demuxer*> GoTo(const TrackBytes& bytes, int64_t point, AVPacket& packet) const {
    thread_local KeptDemuxer kept;
    const auto reopen = [&]() -> absl::Status {
      kept = {};
      ASSIGN_OR_RETURN(kept.demuxer, Demuxer::Open(bytes));
      kept.track = identity_;
      return absl::OkStatus();
    };
    const auto read = [&] { return kept.demuxer->Next(packet).value_or(false); };
    const int64_t goal = index_.points[point].position;
    const auto reaches_goal = [&] {
      while (packet.pos < goal && read()) continue;
      return packet.size > 0 && packet.pos == goal;
    };
    if (point > 1) {
      if (kept.track != identity_) RETURN_IF_ERROR(reopen());
      // Only from an earlier packet is it certain that the goal's is the first at its place.
      const SeekPoint& earlier = index_.points[point - 1];
      if (kept.demuxer->SeekNear(earlier.position, earlier.timestamp) && read() &&
          packet.pos < goal && reaches_goal()) {
        return kept.demuxer.get();
      }
    }
    RETURN_IF_ERROR(reopen());
    if (read() && (point == 0 || reaches_goal())) return kept.demuxer.get();
    return BadInput("has changed since it was listed");
  }

  // Returns false if a packet that is wanted cannot be decoded.
  bool Pass(Decoder& decoder, AVPacket* packet, Window& window) const {
    const int64_t end = window.position + index_.packet_samples;
    bool is_converted = true;
    const bool is_sound = decoder.Decode(packet, [&](const AVFrame& frame) {
      const int channels = frame.ch_layout.nb_channels;
      std::span<const float> samples = decoder.Samples(frame);
      is_converted = is_converted && samples.size() == size_t{1} * frame.nb_samples * channels;
      if (index_.packet_samples > 0)
        samples = samples.first(std::min(std::ssize(samples), (end - window.position) * channels));
      if (!samples.empty()) window.Take(samples, channels);
    });
    if (index_.packet_samples == 0) return is_sound && is_converted;
    if (!(is_sound && is_converted) && end > window.start && !IsTag(*packet)) return false;
    // The index has counted the packet in full, also if it is a tag.
    window.Take(std::vector<float>(end - window.position), 1);
    return true;
  }

  static inline std::atomic<int64_t> tracks = 0;

  const Index index_;
  const int64_t identity_ = tracks++;
};

TrackOr Scan(const TrackBytes& bytes) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Demuxer> demuxer, Demuxer::Open(bytes));
  ASSIGN_OR_RETURN(Index index, BuildIndex(*demuxer));
  return std::make_shared<FfmpegTrack>(std::move(index));
}

}  // namespace

extern "C" const ScanTrack kLockstepScanWithFfmpeg = Scan;

}  // namespace lockstep::ffmpeg
