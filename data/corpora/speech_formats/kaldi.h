// Kaldi's data folders.
#pragma once

#include <filesystem>

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

// Reads `text`, and `segments` and `utt2spk` if they exist, from beside `wav_scp`. FunASR's names
// work too: train_wav.scp goes with train_text.txt. Unless `needs_text`, no `text` is read.
absl::Status ReadKaldi(const std::filesystem::path& wav_scp, bool needs_text, SpeechVisitor visit);

// A line's first word, and the rest without the white space around it.
std::pair<std::string, std::string> SplitKey(std::string_view line);

}  // namespace lockstep
