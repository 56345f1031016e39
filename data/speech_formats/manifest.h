// Corpora with a record of named fields for each utterance: NeMo, WeNet, FunASR, SpeechBrain,
// Common Voice, Lhotse and plain tables.
#pragma once

#include <filesystem>

#include "data/speech_formats/speech_record.h"

namespace lockstep {

absl::Status ReadManifest(const std::filesystem::path& path, const FieldNames& fields,
                          SpeechVisitor visit);

// Whether one of the line's cells names the column of the audio.
bool IsTableHeader(std::string_view line, const FieldNames& fields);

}  // namespace lockstep
