#include "data/corpora/speech_formats/any_format.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <array>

#include "base/file.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "data/corpora/speech_formats/book_corpora.h"
#include "data/corpora/speech_formats/kaldi.h"
#include "data/corpora/speech_formats/manifest.h"
#include "data/corpora/speech_formats/paths.h"
#include "data/corpora/speech_formats/shard.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A folder with one of these files is a corpus.
constexpr std::array kIndexFiles = {"wav.scp",        "data.list",     "metadata.csv",
                                    "metadata.jsonl", "cuts.jsonl.gz", "supervisions.jsonl.gz"};

bool HasSuffix(std::string_view path, std::initializer_list<std::string_view> suffixes) {
  return std::ranges::any_of(suffixes, [&](std::string_view suffix) {
    return absl::EndsWithIgnoreCase(absl::StripSuffix(path, ".gz"), suffix);
  });
}

bool IsShard(std::string_view path) { return HasSuffix(path, {".tar", ".tgz"}); }

bool NamesCorpus(std::string_view line) {
  return IsShard(line) || HasSuffix(line, {".jsonl", ".json", ".list", ".parquet"});
}

struct Reader {
  absl::Status ReadFolder(const fs::path& folder) const {
    for (const char* name : kIndexFiles) {
      if (Exists(folder / name)) return ReadFile(folder / name, /*is_listed=*/false);
    }
    const std::vector<fs::path> chapters = FindLibriSpeechChapters(folder);
    for (const fs::path& chapter : chapters)
      RETURN_IF_ERROR(ReadLibriSpeechChapter(chapter, visit));
    if (!chapters.empty()) return absl::OkStatus();
    if (IsParquetOrShards(folder)) return ReadManifest(folder, reading, visit);
    return BadInput(folder.string(),
                    " has no wav.scp, data.list, metadata.csv or Parquet files, and is no subset "
                    "of LibriSpeech; "
                    "name the file or the folder of one split, such as train.tsv");
  }

  // A listed file that cannot be read is one bad record.
  absl::Status ReadList(const fs::path& list) const {
    return ForEachLine(list, [&](std::string_view line, int64_t number) {
      const absl::StatusOr<std::string> path =
          FindStatedFile(absl::StripAsciiWhitespace(line), list, reading.data_root);
      const absl::Status status = path.ok() ? ReadFile(*path, /*is_listed=*/true) : path.status();
      if (!status.ok()) visit(status, list, number);
      return absl::OkStatus();
    });
  }

  absl::Status ReadFile(const fs::path& path, bool is_listed) const {
    const std::string name = path.filename();
    std::error_code ignored;
    if (IsShard(name)) return ReadShard(path, visit);
    if (name.ends_with(".scp")) return ReadKaldi(path, reading.needs_text, visit);
    if (name == "text" && Exists(path.parent_path() / "wav.scp"))
      return ReadKaldi(path.parent_path() / "wav.scp", reading.needs_text, visit);
    if (name.ends_with(kLibriSpeechSuffix)) return ReadLibriSpeechChapter(path, visit);
    // A pipe can be read only once.
    if (!fs::is_regular_file(path, ignored) || IsParquetOrShards(path))
      return ReadManifest(path, reading, visit);
    ASSIGN_OR_RETURN(const std::string first, FirstLine(path));
    if (first.starts_with('{') || first.starts_with('[')) return ReadManifest(path, reading, visit);
    if (NamesCorpus(first))
      return is_listed ? BadInput(path.string(), ": a list may not name another list")
                       : ReadList(path);
    if (absl::StrContains(first, '|') && !first.starts_with("sep=") &&
        !IsTableHeader(first, reading.fields))
      return ReadLjSpeech(path, visit);
    return ReadManifest(path, reading, visit);
  }

  const SpeechReading& reading;
  SpeechVisitor visit;
};

}  // namespace

bool NeedsSpeechReader(const fs::path& corpus) {
  std::error_code ignored;
  if (fs::is_directory(corpus, ignored)) return !IsParquetOrShards(corpus);
  if (!fs::is_regular_file(corpus, ignored)) return false;
  if (IsShard(corpus.native()) || corpus.native().ends_with("wav.scp")) return true;
  const std::string first = FirstLine(corpus).value_or("");
  if (first.starts_with('{') || first.starts_with('[')) return false;
  const bool is_lj_speech = absl::StrContains(first, '|') && !IsTableHeader(first, {}) &&
                            (corpus.extension() == ".csv" || Exists(corpus.parent_path() / "wavs"));
  return is_lj_speech || (NamesCorpus(first) && !absl::StrContains(first, ' '));
}

bool HasNameOfACorpus(const fs::path& path) {
  if (std::error_code ignored; fs::is_directory(path, ignored)) {
    return std::ranges::any_of(kIndexFiles,
                               [&](const char* name) { return Exists(path / name); }) ||
           IsParquetOrShards(path) || !FindLibriSpeechChapters(path).empty();
  }
  return NamesCorpus(path.native()) || HasSuffix(path.native(), {".csv", ".tsv", ".scp"}) ||
         !ShardsOf(path).value_or(Names()).empty();
}

absl::Status ForEachSpeechRecord(const fs::path& corpus, const SpeechReading& reading,
                                 SpeechVisitor visit) {
  const Reader reader{reading, visit};
  std::error_code ignored;
  return fs::is_directory(corpus, ignored) ? reader.ReadFolder(corpus)
                                           : reader.ReadFile(corpus, /*is_listed=*/false);
}

}  // namespace lockstep
