#include "data/corpora/recordings.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/corpora/speech_formats/any_format.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAudioExtensions =
    ".3gp .aac .ac3 .aif .aifc .aiff .amr .ape .au .avi .caf .flac .flv .m2ts .m4a .m4b .m4v .mka "
    ".mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .oga .ogg .ogv .opus .sph .vob .w64 .wav .webm .wma "
    ".wmv .wv";

// It passes over hidden files and folders, such as those that macOS leaves beside each file.
absl::StatusOr<Names> AudioFilesIn(const fs::path& folder) {
  Names files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (std::error_code ignored; entry->path().filename().native().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(ignored)) {
      if (HasAudioExtension(entry->path())) files.push_back(entry->path());
    } else if (entry->is_symlink(ignored) || access(entry->path().c_str(), R_OK | X_OK) != 0) {
      entry.disable_recursion_pending();
      std::cerr << absl::StrCat("warning: passing over ", Printable(entry->path().native()),
                                ", which is a link to a folder or may not be read\n");
    }
  }
  if (error) return BadInput(folder.string(), ": ", error.message());
  if (files.empty()) return BadInput(folder.string(), " has no audio or video files");
  std::ranges::sort(files);
  return files;
}

absl::StatusOr<AudioClip> WholeFile(const std::string& file, const SpeechCorpusOptions& options) {
  NoteProgress();
  RETURN_IF_ERROR(KeepIfPiped(file));
  ASSIGN_OR_RETURN(const AudioHeader header, ProbeAudio({.path = file}));
  AudioClip clip = AudioClip::Whole({.path = file}, header);
  RETURN_IF_ERROR(CheckLength(clip, options));
  return clip;
}

}  // namespace

bool HasAudioExtension(const fs::path& path) {
  return std::ranges::count(Words(kAudioExtensions),
                            absl::AsciiStrToLower(path.extension().native())) > 0;
}

absl::StatusOr<SpeechCorpus> ListRecordings(std::span<const std::string> inputs,
                                            SpeechCorpusOptions options) {
  options.max_seconds = kMaxRecordingSeconds;
  options.needs_text = false;
  SpeechCorpus all;
  int64_t files = 0;
  Names causes;
  for (const std::string& input : inputs) {
    if (!HasAudioExtension(input) && HasNameOfACorpus(input)) {
      ASSIGN_OR_RETURN(SpeechCorpus corpus, ReadSpeechCorpus(input, options));
      std::ranges::move(corpus.utterances, std::back_inserter(all.utterances));
      continue;
    }
    std::error_code ignored;
    ASSIGN_OR_RETURN(const Names listed,
                     fs::is_directory(input, ignored) ? AudioFilesIn(input) : Names{input});
    files += std::ssize(listed);
    for (const std::string& file : listed) {
      const absl::StatusOr<AudioClip> clip = WholeFile(file, options);
      if (!clip.ok() && inputs.size() == 1 && listed.size() == 1) return clip.status();
      if (clip.ok()) all.utterances.push_back({.id = file, .audio = *clip});
      if (!clip.ok()) causes.push_back("\n  " + Printable(clip.status().message()));
    }
  }
  all.skipped = std::ssize(causes);
  if (causes.empty()) return all;
  const std::string list = absl::StrJoin(causes, "");
  const std::string summary = absl::StrCat(causes.size(), " of the ", files, " files");
  if (all.utterances.empty()) return BadInput("no file can be used:", list);
  if (!options.skip_bad_records)
    return BadInput(summary, " cannot be used. Mend them, or pass --skip_bad_records.", list);
  std::cerr << absl::StrCat("warning: skipping ", summary, ":", list, "\n");
  return all;
}

}  // namespace lockstep
