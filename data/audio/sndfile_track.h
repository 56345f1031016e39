// WAV, FLAC, Ogg and their relatives, through libsndfile.
#pragma once

#include "data/audio/source.h"
#include "data/audio/track.h"

namespace lockstep {

// Fails with kUnimplemented where FFmpeg should try: if libsndfile does not know the format, or
// cannot reach the first or the last sample.
absl::StatusOr<AudioHeader> ProbeWithSndfile(const AudioBytes& bytes);

// As Track::Read, for a file that had this sample rate when it was probed.
absl::Status ReadWithSndfile(const AudioBytes& bytes, int sample_rate, int64_t start, int64_t count,
                             SampleSink sink);

}  // namespace lockstep
