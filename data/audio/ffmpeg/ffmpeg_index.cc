#include "data/audio/ffmpeg/ffmpeg_index.h"

#include <algorithm>
#include <cstring>

#include "base/status.h"

namespace lockstep::ffmpeg {
namespace {

bool HasEqualPackets(AVCodecID codec) {
  return codec == AV_CODEC_ID_MP3 || codec == AV_CODEC_ID_MP2 || codec == AV_CODEC_ID_AAC ||
         codec == AV_CODEC_ID_AC3;
}

// Side data on trimming holds the samples to drop from the start, and then those from the end.
int64_t Trimmed(const uint8_t* side_data, int which) {
  uint32_t samples = 0;
  if (side_data != nullptr) std::memcpy(&samples, side_data + 4 * which, sizeof samples);
  return samples;
}

class Indexer {
 public:
  Indexer(Decoder decoder, AVCodecID codec) : decoder_(std::move(decoder)), codec_(codec) {}

  absl::Status Add(AVPacket& packet, bool is_last) {
    if (packet.pos > last_position_ && samples_ > 0 &&
        samples_ >= index_.points.back().sample + index_.header.sample_rate) {
      index_.points.push_back({packet.pos, packet.dts, samples_});
    }
    last_position_ = std::max(last_position_, packet.pos);
    const bool is_cut_off = (packet.flags & AV_PKT_FLAG_DISCARD) != 0 && samples_ >= index_.lead;
    const int64_t before = samples_;
    RETURN_IF_ERROR(HasEqualPackets(codec_) ? Count(packet, is_last) : DecodeAndCount(&packet));
    if (samples_ == before) return absl::OkStatus();
    size_t size = 0;
    const uint8_t* trim = av_packet_get_side_data(&packet, AV_PKT_DATA_SKIP_SAMPLES, &size);
    const int64_t spare = is_cut_off && before > 0 ? samples_ - before
                          : size >= 8              ? Trimmed(trim, 1)
                                                   : 0;
    padding_ = spare > 0 ? padding_ + spare : 0;
    return absl::OkStatus();
  }

  absl::StatusOr<Index> Finish() {
    if (!HasEqualPackets(codec_)) RETURN_IF_ERROR(DecodeAndCount(nullptr));
    index_.header.samples = samples_ - index_.lead - padding_;
    if (index_.header.samples <= 0) return BadInput("holds no samples that can be decoded");
    index_.points.shrink_to_fit();
    return std::move(index_);
  }

 private:
  // Returns how many samples the packet gives, or -1 if it cannot be decoded.
  absl::StatusOr<int64_t> Decode(AVPacket* packet) {
    AudioHeader& header = index_.header;
    int64_t samples = 0;
    int other_rate = 0;
    const bool is_sound = decoder_.Decode(packet, [&](const AVFrame& frame) {
      samples += frame.nb_samples;
      if (header.sample_rate == 0) {
        header = {.sample_rate = frame.sample_rate, .channels = frame.ch_layout.nb_channels};
        const AVFrameSideData* trim = av_frame_get_side_data(&frame, AV_FRAME_DATA_SKIP_SAMPLES);
        index_.lead = trim != nullptr ? Trimmed(trim->data, 0) : 0;
      }
      if (frame.sample_rate != header.sample_rate) other_rate = frame.sample_rate;
    });
    if (other_rate == 0) return is_sound ? samples : -1;
    return BadInput("joins audio at ", header.sample_rate, " and at ", other_rate,
                    " Hz; convert it to one rate, as with `ffmpeg -i FILE one.flac`");
  }

  absl::Status DecodeAndCount(AVPacket* packet) {
    ASSIGN_OR_RETURN(const int64_t samples, Decode(packet));
    if (samples < 0) return Damaged();
    samples_ += samples;
    return absl::OkStatus();
  }

  // Decodes only where something may have changed.
  absl::Status Count(AVPacket& packet, bool is_last) {
    if (index_.packet_samples == 0) {
      ASSIGN_OR_RETURN(const int64_t samples, Decode(&packet));
      ++first_packets_;
      if (samples <= 0) return absl::OkStatus();
      index_.packet_samples = samples;
      index_.lead += (first_packets_ - 1) * samples;
      samples_ = first_packets_ * samples;
      return absl::OkStatus();
    }
    // The parser puts what it cannot read into the packet of the next frame.
    constexpr int kMaxMp3FrameBytes = 2881;
    if (codec_ == AV_CODEC_ID_MP3 && packet.size > kMaxMp3FrameBytes && !is_last && !IsTag(packet))
      return Damaged();
    if (std::exchange(last_duration_, packet.duration) != packet.duration || is_last) {
      ASSIGN_OR_RETURN(const int64_t samples, Decode(&packet));
      if (is_last && samples <= 0) return absl::OkStatus();
    }
    samples_ += index_.packet_samples;
    return absl::OkStatus();
  }

  absl::Status Damaged() const { return BadInput("damaged or truncated after sample ", samples_); }

  Decoder decoder_;
  const AVCodecID codec_;
  Index index_{.points = {{}}};
  int64_t samples_ = 0;  // With the lead and the padding.
  int64_t padding_ = 0;
  int64_t first_packets_ = 0;
  int64_t last_position_ = 0;
  int64_t last_duration_ = 0;
};

bool StartsWithTag(std::string_view bytes) {
  return std::ranges::any_of(std::array{"ID3", "TAG", "APETAGEX", "LYRICSBEGIN"},
                             [&](const char* tag) { return bytes.starts_with(tag); });
}

// `packets_end` is where the packets would end in the file if they had no gaps between them.
bool EndsEarly(const Demuxer& demuxer, int64_t packets_end) {
  const AVFormatContext& format = demuxer.format();
  // A FLAC file that was cut without decoding keeps the length of the original, so that says
  // nothing. But FLAC's parser drops a frame that is not whole.
  if (std::string_view(format.iformat->name) == "flac") {
    std::string rest(16, '\0');
    return demuxer.bytes().read(packets_end, rest.data(), std::ssize(rest)) > 0 &&
           !StartsWithTag(rest);
  }
  if (format.duration_estimation_method != AVFMT_DURATION_FROM_STREAM) return false;
  // The last picture of a video may stand for a while.
  const double slack = format.nb_streams == 1 ? 0.25 : 2;
  return demuxer.seconds_reached() + slack < static_cast<double>(format.duration) / AV_TIME_BASE;
}

}  // namespace

bool IsTag(const AVPacket& packet) {
  return StartsWithTag(
      {reinterpret_cast<const char*>(packet.data), static_cast<size_t>(packet.size)});
}

absl::StatusOr<Index> BuildIndex(Demuxer& demuxer) {
  ASSIGN_OR_RETURN(Decoder decoder, Decoder::Create(demuxer.audio()));
  Indexer indexer(std::move(decoder), demuxer.audio().codecpar->codec_id);
  Owned<AVPacket> packet(av_packet_alloc());
  Owned<AVPacket> next(av_packet_alloc());
  ASSIGN_OR_RETURN(bool has_next, demuxer.Next(*next));
  int64_t packets_end = next->pos;
  while (has_next) {
    std::swap(packet, next);
    packets_end += packet->size;
    ASSIGN_OR_RETURN(has_next, demuxer.Next(*next));
    RETURN_IF_ERROR(indexer.Add(*packet, /*is_last=*/!has_next));
  }
  if (EndsEarly(demuxer, packets_end))
    return BadInput("truncated or damaged: a part of it is missing");
  return indexer.Finish();
}

}  // namespace lockstep::ffmpeg
