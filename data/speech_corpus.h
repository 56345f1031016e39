// The index of a speech corpus: everything but the samples.
#pragma once

#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/audio.h"
#include "data/slice.h"

namespace lockstep {

struct Utterance {
  std::string id;
  std::string text;  // In NFC, with single spaces between its words. May be empty.
  AudioClip audio;
  int64_t line = 0;  // In the manifest.
};

struct SpeechCorpus {
  std::string path;                   // Of the manifest, if there is one.
  std::vector<Utterance> utterances;  // At least one.
  int64_t skipped = 0;

  // "path:line: 'id'", to begin a message.
  std::string Describe(const Utterance& utterance) const;
};

struct SpeechCorpusOptions {
  double min_seconds = 0;
  double max_seconds = 300;
  // Leave bad records out with a warning. Otherwise they are an error. Both list them.
  bool skip_bad_records = false;
  Slice slice;
  // If set, gets each transcript outside the slice.
  std::function<void(const std::string&)> other_text;
};

// Reads a JSON Lines manifest (docs/data.md) and the header of each audio file.
absl::StatusOr<SpeechCorpus> ReadSpeechCorpus(const std::filesystem::path& manifest,
                                              const SpeechCorpusOptions& options);

// Whole files without transcripts, named by their paths. There is at least one.
absl::StatusOr<SpeechCorpus> ListAudioFiles(std::span<const std::string> files,
                                            const SpeechCorpusOptions& options);

}  // namespace lockstep
