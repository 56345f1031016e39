// Recognises a speech corpus by its path and contents. docs/data.md has the formats.
#pragma once

#include <filesystem>

#include "data/corpora/speech_formats/speech_record.h"

namespace lockstep {

// Fails only if the rest of the corpus cannot be read.
absl::Status ForEachSpeechRecord(const std::filesystem::path& corpus, const SpeechReading& reading,
                                 SpeechVisitor visit);

// Says whether the corpus has neither records nor an id and a text on each line. That holds for a
// folder, a shard, a list of corpora, Kaldi's wav.scp and LJ Speech.
bool NeedsSpeechReader(const std::filesystem::path& corpus);

// Tells a corpus from a recording or a folder of recordings, by the names of its files.
bool HasNameOfACorpus(const std::filesystem::path& path);

}  // namespace lockstep
