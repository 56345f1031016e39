#include "data/audio/ffmpeg/ffmpeg_stream.h"

#include <algorithm>
#include <array>

#include "base/status.h"

namespace lockstep::ffmpeg {
namespace {

// Playlists and the like are left out, since they name other files.
constexpr const char* kContainers =
    "aac,ac3,aiff,amr,ape,asf,au,avi,caf,dss,dts,eac3,flac,flv,loas,matroska,mov,mp3,mpeg,mpegts,"
    "mxf,nistsphere,ogg,rm,shn,tta,w64,wav,wv";

std::string Describe(int error) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  return av_make_error_string(text.data(), text.size(), error);
}

}  // namespace

void Free::operator()(AVIOContext* input) const {
  av_free(input->buffer);
  avio_context_free(&input);
}

int Demuxer::Read(void* self, uint8_t* to, int count) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  const int64_t read = demuxer.bytes_.read(demuxer.position_, reinterpret_cast<char*>(to), count);
  demuxer.position_ += read;
  return read > 0 ? static_cast<int>(read) : AVERROR_EOF;
}

int64_t Demuxer::Seek(void* self, int64_t offset, int from) {
  auto& demuxer = *static_cast<Demuxer*>(self);
  if (from == AVSEEK_SIZE) return demuxer.bytes_.size;
  return from == SEEK_SET && offset >= 0 ? demuxer.position_ = offset : AVERROR(EINVAL);
}

absl::StatusOr<std::unique_ptr<Demuxer>> Demuxer::Open(TrackBytes bytes) {
  constexpr int kBufferBytes = 1 << 15;
  [[maybe_unused]] static const bool is_set_up = [] {
    av_log_set_level(AV_LOG_QUIET);
    // With newer instructions, a decoder's last bits would depend on the processor.
    av_force_cpu_flags(AV_CPU_FLAG_SSE | AV_CPU_FLAG_SSE2);
    return true;
  }();
  auto demuxer = std::make_unique<Demuxer>();
  demuxer->bytes_ = std::move(bytes);
  demuxer->input_.reset(avio_alloc_context(static_cast<uint8_t*>(av_malloc(kBufferBytes)),
                                           kBufferBytes, 0, demuxer.get(), Read, nullptr, Seek));
  AVFormatContext* format = avformat_alloc_context();
  format->pb = demuxer->input_.get();
  format->format_whitelist = av_strdup(kContainers);
  format->protocol_whitelist = av_strdup("none");
  int outcome = avformat_open_input(&format, "", nullptr, nullptr);
  demuxer->format_.reset(format);
  if (outcome >= 0) outcome = avformat_find_stream_info(format, nullptr);
  if (outcome < 0)
    return BadInput("cannot be read as audio: it is of no known format, or damaged or truncated");
  demuxer->audio_ = av_find_best_stream(format, AVMEDIA_TYPE_AUDIO, -1, -1, nullptr, 0);
  if (demuxer->audio_ < 0) return BadInput("cannot be read as audio: it has no sound track");
  return demuxer;
}

absl::StatusOr<bool> Demuxer::Next(AVPacket& packet) {
  do {
    av_packet_unref(&packet);
    const int outcome = av_read_frame(format_.get(), &packet);
    if (outcome == AVERROR_EOF) return false;
    if (outcome < 0) return BadInput("damaged or truncated: ", Describe(outcome));
    if (packet.pts == AV_NOPTS_VALUE) continue;
    const double end = static_cast<double>(packet.pts) + packet.duration;
    seconds_reached_ =
        std::max(seconds_reached_, end * av_q2d(format_->streams[packet.stream_index]->time_base));
  } while (packet.stream_index != audio_ || packet.size == 0);
  return true;
}

bool Demuxer::SeekNear(int64_t position, int64_t timestamp) {
  for (AVStream* stream : std::span(format_->streams, format_->nb_streams)) {
    if (stream->index != audio_) stream->discard = AVDISCARD_ALL;
  }
  // Formats without an index of their own find their next packet from any byte.
  const bool by_byte = (format_->iformat->flags & (AVFMT_GENERIC_INDEX | AVFMT_TS_DISCONT)) != 0;
  return av_seek_frame(format_.get(), audio_, by_byte ? position : timestamp,
                       by_byte ? AVSEEK_FLAG_BYTE : AVSEEK_FLAG_BACKWARD) >= 0;
}

absl::StatusOr<Decoder> Decoder::Create(const AVStream& stream) {
  const AVCodecID id = stream.codecpar->codec_id;
  const AVCodec* kind = avcodec_find_decoder(id);
  Decoder decoder;
  decoder.codec_.reset(avcodec_alloc_context3(kind));
  AVCodecContext& codec = *decoder.codec_;
  codec.pkt_timebase = stream.time_base;
  codec.flags2 |= AV_CODEC_FLAG2_SKIP_MANUAL;
  if (id == AV_CODEC_ID_FLAC) codec.err_recognition = AV_EF_CRCCHECK | AV_EF_EXPLODE;
  if (kind == nullptr || avcodec_parameters_to_context(&codec, stream.codecpar) < 0 ||
      avcodec_open2(&codec, kind, nullptr) < 0) {
    return BadInput("cannot be read as audio: FFmpeg cannot decode its codec, ",
                    avcodec_get_name(id));
  }
  return decoder;
}

bool Decoder::Decode(AVPacket* packet, absl::FunctionRef<void(const AVFrame&)> visit) {
  if (packet != nullptr) packet->flags &= ~AV_PKT_FLAG_DISCARD;
  int outcome = avcodec_send_packet(codec_.get(), packet);
  while (outcome >= 0 && (outcome = avcodec_receive_frame(codec_.get(), frame_.get())) >= 0)
    visit(*frame_);
  return outcome == AVERROR(EAGAIN) || outcome == AVERROR_EOF;
}

std::span<const float> Decoder::Samples(const AVFrame& frame) {
  const std::pair form(frame.format, frame.ch_layout.nb_channels);
  if (std::exchange(converted_format_and_channels_, form) != form) {
    SwrContext* converter = nullptr;
    swr_alloc_set_opts2(&converter, &frame.ch_layout, AV_SAMPLE_FMT_FLT, frame.sample_rate,
                        &frame.ch_layout, static_cast<AVSampleFormat>(frame.format),
                        frame.sample_rate, 0, nullptr);
    converter_.reset(converter);
    if (converter != nullptr && swr_init(converter) < 0) converter_.reset();
  }
  samples_.resize(int64_t{frame.nb_samples} * form.second);
  auto* to = reinterpret_cast<uint8_t*>(samples_.data());
  if (converter_ == nullptr ||
      swr_convert(converter_.get(), &to, frame.nb_samples, frame.extended_data, frame.nb_samples) !=
          frame.nb_samples) {
    return {};
  }
  return samples_;
}

}  // namespace lockstep::ffmpeg
