#include "data/speech_formats/any_format.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/file.h"
#include "base/lines.h"
#include "base/status.h"
#include "data/records.h"
#include "data/speech_formats/book_corpora.h"
#include "data/speech_formats/kaldi.h"
#include "data/speech_formats/manifest.h"
#include "data/speech_formats/paths.h"
#include "data/speech_formats/shard.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool HasSuffix(std::string_view path, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) {
    return absl::EndsWithIgnoreCase(absl::StripSuffix(path, ".gz"), suffix);
  });
}

bool IsShard(std::string_view path) { return HasSuffix(path, {".tar", ".tgz"}); }

struct Reader {
  absl::Status ReadFolder(const fs::path& folder) const {
    for (const char* name : {"wav.scp", "data.list", "metadata.csv", "metadata.jsonl",
                             "cuts.jsonl.gz", "supervisions.jsonl.gz"}) {
      if (Exists(folder / name)) return ReadFile(folder / name, /*is_listed=*/false);
    }
    const std::vector<fs::path> chapters = FindLibriSpeechChapters(folder);
    for (const fs::path& chapter : chapters)
      RETURN_IF_ERROR(ReadLibriSpeechChapter(chapter, visit));
    if (!chapters.empty()) return absl::OkStatus();
    return BadInput(folder.string(),
                    " has no wav.scp, data.list or metadata.csv, and is no subset of LibriSpeech; "
                    "name the file or the folder of one split, such as train.tsv");
  }

  // A listed file that cannot be read is one bad record.
  absl::Status ReadList(const fs::path& list) const {
    return ForEachLine(list, [&](std::string_view line, int64_t number) {
      const absl::StatusOr<std::string> path =
          FindStatedFile(absl::StripAsciiWhitespace(line), list, data_root);
      const absl::Status status = path.ok() ? ReadFile(*path, /*is_listed=*/true) : path.status();
      if (!status.ok()) visit(status, list, number);
      return absl::OkStatus();
    });
  }

  absl::Status ReadFile(const fs::path& path, bool is_listed) const {
    const std::string name = path.filename();
    std::error_code ignored;
    if (IsShard(name)) return ReadShard(path, visit);
    if (name.ends_with(".scp")) return ReadKaldi(path, visit);
    if (name == "text" && Exists(path.parent_path() / "wav.scp"))
      return ReadKaldi(path.parent_path() / "wav.scp", visit);
    if (name.ends_with(kLibriSpeechSuffix)) return ReadLibriSpeechChapter(path, visit);
    // A pipe can be read only once.
    if (!fs::is_regular_file(path, ignored)) return ReadManifest(path, fields, visit);
    ASSIGN_OR_RETURN(const std::string first, FirstLine(path));
    if (first.starts_with('{') || first.starts_with('[')) return ReadManifest(path, fields, visit);
    if (IsShard(first) || HasSuffix(first, {".jsonl", ".json", ".list"}))
      return is_listed ? BadInput(path.string(), ": a list may not name another list")
                       : ReadList(path);
    if (absl::StrContains(first, '|') && !first.starts_with("sep=") &&
        !IsTableHeader(first, fields))
      return ReadLjSpeech(path, visit);
    return ReadManifest(path, fields, visit);
  }

  const FieldNames& fields;
  const fs::path& data_root;
  SpeechVisitor visit;
};

}  // namespace

absl::Status ForEachSpeechRecord(const fs::path& corpus, const FieldNames& fields,
                                 const fs::path& data_root, SpeechVisitor visit) {
  const Reader reader{fields, data_root, visit};
  std::error_code ignored;
  return fs::is_directory(corpus, ignored) ? reader.ReadFolder(corpus)
                                           : reader.ReadFile(corpus, /*is_listed=*/false);
}

}  // namespace lockstep
