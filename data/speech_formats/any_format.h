// Recognises a speech corpus by its path and contents. docs/data.md has the formats.
#pragma once

#include <filesystem>

#include "data/speech_formats/speech_record.h"

namespace lockstep {

// Fails only if the rest of the corpus cannot be read.
absl::Status ForEachSpeechRecord(const std::filesystem::path& corpus, const FieldNames& fields,
                                 const std::filesystem::path& data_root, SpeechVisitor visit);

}  // namespace lockstep
