// WeNet's shards: tar archives in which KEY.txt has the text of KEY.wav.
#pragma once

#include <string>

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

// Reads the headers and the texts, and seeks past the audio.
absl::Status ReadShard(const std::string& path, SpeechVisitor visit);

}  // namespace lockstep
