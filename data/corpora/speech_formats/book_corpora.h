// The layouts of two corpora of read books, which many others copy.
#pragma once

#include <filesystem>
#include <vector>

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

inline constexpr std::string_view kLibriSpeechSuffix = ".trans.txt";

// The transcript files of a subset, a speaker or a chapter, in the order of their paths.
std::vector<std::filesystem::path> FindLibriSpeechChapters(const std::filesystem::path& folder);
absl::Status ReadLibriSpeechChapter(const std::filesystem::path& transcripts, SpeechVisitor visit);

// Lines of "id|text|normalised text", or without the last, with the audio in wavs/.
absl::Status ReadLjSpeech(const std::filesystem::path& metadata, SpeechVisitor visit);

}  // namespace lockstep
