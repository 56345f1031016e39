// The recordings that a user has named for transcription.
#pragma once

#include "data/corpora/speech_corpus.h"

namespace lockstep {

// Says whether the name ends as that of an audio or a video file does.
bool HasAudioExtension(const std::filesystem::path& path);

// An input is a file, a pipe, "-" for standard input, a folder or a corpus. A folder stands for the
// audio and video files at any depth in it, in the order of their names. The result has at least
// one utterance, and no transcripts. A file's id is its path.
absl::StatusOr<SpeechCorpus> ListRecordings(std::span<const std::string> inputs,
                                            SpeechCorpusOptions options);

}  // namespace lockstep
