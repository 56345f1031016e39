#include "data/corpora/speech_formats/shard.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <filesystem>
#include <memory>
#include <unordered_map>
#include <vector>

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

struct Sample {
  SpeechRecord record;
  int texts = 0;
  int recordings = 0;
  absl::Status status;
};

absl::Status ArchiveError(archive* tar) {
  const char* cause = archive_error_string(tar);
  return BadInput("cannot be read as a plain tar archive (a compressed one must be gunzipped): ",
                  Printable(cause != nullptr ? cause : "it is cut short"));
}

absl::StatusOr<std::string> ReadText(archive* tar, int64_t size) {
  constexpr int64_t kMaxBytes = 1 << 20;
  if (size > kMaxBytes)
    return BadInput("its text is longer than the limit of ", kMaxBytes, " bytes");
  std::string text(size, '\0');
  if (archive_read_data(tar, text.data(), size) != size) return ArchiveError(tar);
  if (!IsUtf8(text)) return BadInput("its text is not valid UTF-8");
  return std::string(absl::StripPrefix(text, "\xef\xbb\xbf"));
}

bool IsAudio(std::string_view extension) {
  constexpr std::string_view kExtensions[] = {".wav", ".flac", ".mp3", ".ogg", ".opus", ".sph",
                                              ".m4a", ".wma",  ".aac", ".amr", ".mp4",  ".webm"};
  return std::ranges::count(kExtensions, extension) > 0;
}

absl::StatusOr<std::vector<Sample>> ListSamples(archive* tar, const std::string& path) {
  std::vector<Sample> samples;
  std::unordered_map<std::string, size_t> indices;
  for (archive_entry* entry = nullptr;;) {
    NoteProgress();
    const int outcome = archive_read_next_header(tar, &entry);
    if (outcome == ARCHIVE_EOF) return samples;
    // A warning is of a name that is not in the locale's encoding, and its bytes are kept.
    if (outcome != ARCHIVE_OK && outcome != ARCHIVE_WARN) return ArchiveError(tar);
    const char* stated = archive_entry_pathname(entry);
    std::filesystem::path name = absl::StripPrefix(stated != nullptr ? stated : "", "./");
    const std::string extension = absl::AsciiStrToLower(name.extension().native());
    // macOS adds a member like that for each file.
    if (name.filename().native().starts_with("._")) continue;
    if (extension != ".txt" && !IsAudio(extension)) continue;
    const auto [index, is_new] = indices.emplace(name.replace_extension(), samples.size());
    if (is_new) samples.push_back({.record = {.id = index->first, .takes_first_channel = true}});
    Sample& sample = samples[index->second];
    const int64_t size = archive_entry_size(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || archive_entry_sparse_count(entry) > 0 ||
        size < 0) {
      sample.status = BadInput("is stored as a link or a sparse file");
    } else if (extension == ".txt") {
      ++sample.texts;
      const absl::StatusOr<std::string> text = ReadText(tar, size);
      sample.status.Update(text.status());
      sample.record.text = text.value_or("");
    } else {
      ++sample.recordings;
      // The archive has been read just up to the member's bytes.
      sample.record.audio = {.path = path, .offset = archive_filter_bytes(tar, 0), .bytes = size};
    }
  }
}

}  // namespace

absl::Status ReadShard(const std::string& path, SpeechVisitor visit) {
  ASSIGN_OR_RETURN(const AudioBytes bytes, OpenAudioBytes({.path = path}));
  const std::unique_ptr<archive, int (*)(archive*)> tar(archive_read_new(), archive_read_free);
  archive_read_support_format_tar(tar.get());
  constexpr size_t kBlockBytes = 4096;
  if (archive_read_open_fd(tar.get(), bytes.file->get(), kBlockBytes) != ARCHIVE_OK)
    return At(path, ArchiveError(tar.get()));
  // The visitor looks for a relative path beside the file that states it.
  ASSIGN_OR_RETURN(std::vector<Sample> samples,
                   At(path, ListSamples(tar.get(), std::filesystem::path(path).filename())));
  if (samples.empty()) return BadInput(path, ": holds neither audio nor .txt files");
  for (Sample& sample : samples) {
    if (sample.texts != 1 || sample.recordings != 1) {
      sample.status.Update(BadInput("has ", sample.texts, " .txt and ", sample.recordings,
                                    " audio files, and needs one of each"));
    }
    if (sample.status.ok()) {
      visit(std::move(sample.record), path, 0);
    } else {
      visit(At(Quoted(sample.record.id), sample.status), path, 0);
    }
  }
  return absl::OkStatus();
}

}  // namespace lockstep
