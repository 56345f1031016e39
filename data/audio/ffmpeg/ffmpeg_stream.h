// FFmpeg's demuxer and decoder for the audio of one file, with C++ ownership.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <vector>

#include "data/audio/track.h"

extern "C" {
#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/cpu.h>
#include <libswresample/swresample.h>
}

namespace lockstep::ffmpeg {

struct Free {
  void operator()(AVIOContext* input) const;
  void operator()(AVFormatContext* format) const { avformat_close_input(&format); }
  void operator()(AVCodecContext* codec) const { avcodec_free_context(&codec); }
  void operator()(AVPacket* packet) const { av_packet_free(&packet); }
  void operator()(AVFrame* frame) const { av_frame_free(&frame); }
  void operator()(SwrContext* converter) const { swr_free(&converter); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

// It opens no other file and no address, whatever the bytes say.
class Demuxer {
 public:
  static absl::StatusOr<std::unique_ptr<Demuxer>> Open(TrackBytes bytes);

  const TrackBytes& bytes() const { return bytes_; }
  const AVFormatContext& format() const { return *format_; }
  const AVStream& audio() const { return *format_->streams[audio_]; }

  // Reads the next packet of the audio, or returns false at the end.
  absl::StatusOr<bool> Next(AVPacket& packet);

  // The latest time in seconds that a packet of any stream has reached so far.
  double seconds_reached() const { return seconds_reached_; }

  // Goes to about the packet with this place in the file and this timestamp, usually not past it.
  // From then on, the packets of other streams are not even read.
  bool SeekNear(int64_t position, int64_t timestamp);

 private:
  static int Read(void* self, uint8_t* to, int count);
  static int64_t Seek(void* self, int64_t offset, int from);

  TrackBytes bytes_;
  int64_t position_ = 0;
  Owned<AVIOContext> input_;
  Owned<AVFormatContext> format_;
  int audio_ = 0;
  double seconds_reached_ = 0;
};

// It trims nothing from the start or the end. A frame's side data says what to trim.
class Decoder {
 public:
  static absl::StatusOr<Decoder> Create(const AVStream& stream);

  // Calls `visit` with each frame that the packet completes. A null packet gives the last frames.
  // Returns false if the packet cannot be decoded.
  bool Decode(AVPacket* packet, absl::FunctionRef<void(const AVFrame&)> visit);

  // The frame's samples, interleaved. They are valid until the next call, and empty after an error.
  std::span<const float> Samples(const AVFrame& frame);

 private:
  Owned<AVCodecContext> codec_;
  Owned<AVFrame> frame_{av_frame_alloc()};
  Owned<SwrContext> converter_;
  std::pair<int, int> converted_format_and_channels_{AV_SAMPLE_FMT_NONE, 0};
  std::vector<float> samples_;
};

}  // namespace lockstep::ffmpeg
