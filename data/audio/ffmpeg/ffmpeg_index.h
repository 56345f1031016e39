// The exact length of a compressed stream, and the places from which it can be decoded.
//
// Timestamps are too coarse or too uneven to find a sample by, so this counts the samples of the
// packets, and knows a packet by its place in the file.
#pragma once

#include <absl/status/statusor.h>

#include <vector>

#include "data/audio/ffmpeg/ffmpeg_stream.h"

namespace lockstep::ffmpeg {

// The first of the packets that start at `position` in the file.
struct SeekPoint {
  int64_t position;
  int64_t timestamp;
  int64_t sample;  // How many the packets before it give.
};

struct Index {
  AudioHeader header;
  int64_t lead = 0;  // The decoder's first samples, which are no part of the recording.
  // What each packet gives in a codec such as MP3 or AAC. In others it is 0, and the scan decodes.
  int64_t packet_samples = 0;
  std::vector<SeekPoint> points;  // About a second apart. The first is the start of the stream.
};

// Reads all packets of a new demuxer. Fails for a stream that is cut short.
absl::StatusOr<Index> BuildIndex(Demuxer& demuxer);

// Whether it starts with a tag, as MP3 files have them at their ends and so where they are joined.
bool IsTag(const AVPacket& packet);

}  // namespace lockstep::ffmpeg
