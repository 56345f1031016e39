// The times of Whisper's words, from where its decoder's attention rests as it reads them.
#pragma once

#include "models/asr/whisper/whisper_settings.h"
#include "models/nn/decoder.h"
#include "models/search/timed_words.h"

namespace lockstep {

// `features` are those of the window `source`, up to the frame by which `text` has ended.
std::vector<TimedWord> AlignWords(const Aligning& decoder, int64_t source,
                                  const at::Tensor& features, const std::string& language,
                                  const Tokens& text, const WhisperSettings& settings);

}  // namespace lockstep
