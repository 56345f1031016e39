#include "data/corpora/speech_formats/kaldi.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <unordered_map>

#include "base/file.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A file with a key and its value on each line.
struct KeyedFile {
  struct Entry {
    std::string value;
    int64_t line = 0;
    int64_t other_line = 0;  // That has the key too.
    bool used = false;
  };

  absl::Status Load() {
    return ForEachLine(path, [&](std::string_view line, int64_t number) {
      auto [key, value] = SplitKey(line);
      const auto [entry, is_new] = entries.try_emplace(std::move(key), std::move(value), number);
      if (!is_new) entry->second.other_line = number;
      return absl::OkStatus();
    });
  }

  absl::StatusOr<const Entry*> Use(const std::string& key) {
    const auto found = entries.find(key);
    if (found == entries.end()) return BadInput(path, " has no line for ", Quoted(key));
    Entry& entry = found->second;
    entry.used = true;
    if (entry.other_line == 0) return &entry;
    return BadInput(path, " has ", Quoted(key), " on lines ", entry.line, " and ",
                    entry.other_line);
  }

  std::string path;  // Empty if there is no such file.
  std::unordered_map<std::string, Entry> entries;
};

std::string Beside(const fs::path& wav_scp, std::string_view name) {
  const std::string file = wav_scp.filename();
  const std::string_view prefix =
      file.ends_with("wav.scp") ? absl::StripSuffix(file, "wav.scp") : "";
  for (const char* suffix : {"", ".txt"}) {
    const fs::path path = wav_scp.parent_path() / absl::StrCat(prefix, name, suffix);
    if (Exists(path)) return path;
  }
  return "";
}

AudioSource ReadSource(std::string_view value) {
  if (absl::ConsumeSuffix(&value, "|")) {
    // Kaldi's LibriSpeech recipe. No shell is needed to decode FLAC.
    std::string_view file = absl::StripTrailingAsciiWhitespace(value);
    if (absl::ConsumePrefix(&file, "flac -c -d -s ") && file.ends_with(".flac") &&
        file.find_first_of(" \t'\"$`\\|;&<>*?~") == std::string_view::npos) {
      return {.path = std::string(file)};
    }
    return {.path = std::string(absl::StripTrailingAsciiWhitespace(value)), .is_command = true};
  }
  constexpr std::string_view kArchive = ".ark:";
  const size_t archive = value.rfind(kArchive);
  int64_t offset = 0;
  if (archive == std::string_view::npos ||
      !absl::SimpleAtoi(value.substr(archive + kArchive.size()), &offset) || offset < 0) {
    return {.path = std::string(value)};
  }
  return {.path = std::string(value.substr(0, archive + kArchive.size() - 1)), .offset = offset};
}

// Returns the recording's key.
absl::StatusOr<std::string> ReadSegment(std::string_view value, SpeechRecord& utterance) {
  const std::vector<std::string_view> words = Words(value);
  double start = 0;
  double end = 0;
  if (words.size() < 3 || words.size() > 4 || !absl::SimpleAtod(words[1], &start) ||
      !absl::SimpleAtod(words[2], &end) || !(start >= 0) || !(end >= 0 || end == -1) ||
      (words.size() == 4 &&
       (!absl::SimpleAtoi(words[3], &utterance.channel) || utterance.channel < 0))) {
    return BadInput("expected a recording, a start and an end in seconds, and found ",
                    Quoted(value));
  }
  utterance.segment = {start, end == -1 ? std::nullopt : std::optional(end - start)};
  return std::string(words[0]);
}

struct KaldiFolder {
  absl::Status Complete(SpeechRecord& utterance) {
    std::string recording = utterance.id;
    if (!segments.path.empty()) {
      ASSIGN_OR_RETURN(const KeyedFile::Entry* segment, segments.Use(utterance.id));
      ASSIGN_OR_RETURN(recording, At(absl::StrCat(segments.path, ":", segment->line),
                                     ReadSegment(segment->value, utterance)));
    }
    ASSIGN_OR_RETURN(const KeyedFile::Entry* audio, recordings.Use(recording));
    utterance.audio = ReadSource(audio->value);
    if (speakers.path.empty()) return absl::OkStatus();
    ASSIGN_OR_RETURN(const KeyedFile::Entry* speaker, speakers.Use(utterance.id));
    utterance.speaker = speaker->value;
    return absl::OkStatus();
  }

  void VisitUnused(const std::string& text_path, SpeechVisitor visit) const {
    const KeyedFile& utterances = segments.path.empty() ? recordings : segments;
    std::vector<std::pair<int64_t, std::string_view>> unused;
    for (const auto& [key, entry] : utterances.entries) {
      if (!entry.used) unused.emplace_back(entry.line, key);
    }
    std::ranges::sort(unused);
    for (const auto& [line, key] : unused)
      visit(BadInput(text_path, " has no line for ", Quoted(key)), utterances.path, line);
  }

  KeyedFile recordings;
  KeyedFile segments;
  KeyedFile speakers;
};

}  // namespace

std::pair<std::string, std::string> SplitKey(std::string_view line) {
  const std::vector<std::string_view> words = Words(line);
  if (words.size() < 2) return {std::string(words.empty() ? "" : words[0]), ""};
  return {std::string(words[0]), std::string(words[1].begin(), words.back().end())};
}

absl::Status ReadKaldi(const fs::path& wav_scp, bool needs_text, SpeechVisitor visit) {
  KaldiFolder folder{{.path = wav_scp},
                     {.path = Beside(wav_scp, "segments")},
                     {.path = Beside(wav_scp, "utt2spk")}};
  for (KeyedFile* file : {&folder.recordings, &folder.segments, &folder.speakers}) {
    if (!file->path.empty()) RETURN_IF_ERROR(file->Load());
  }
  // Without transcripts, another file lists the utterances.
  const KeyedFile& list = folder.segments.path.empty() ? folder.recordings : folder.segments;
  const std::string text = needs_text ? Beside(wav_scp, "text") : list.path;
  if (text.empty()) return BadInput(wav_scp.string(), " has no file named text beside it");
  RETURN_IF_ERROR(ForEachLine(text, [&](std::string_view line, int64_t number) {
    SpeechRecord utterance{.takes_first_channel = true};
    std::tie(utterance.id, utterance.text) = SplitKey(line);
    const absl::Status status = folder.Complete(utterance);
    visit(status.ok() ? absl::StatusOr<SpeechRecord>(std::move(utterance)) : status, text, number);
    return absl::OkStatus();
  }));
  folder.VisitUnused(text, visit);
  return absl::OkStatus();
}

}  // namespace lockstep
