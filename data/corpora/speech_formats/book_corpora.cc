#include "data/corpora/speech_formats/book_corpora.h"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <set>

#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/corpora/speech_formats/kaldi.h"
#include "data/records/records.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// What cannot be listed has no entries.
std::set<fs::path> Entries(const fs::path& folder) {
  std::set<fs::path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, error);
       !error && entry != fs::directory_iterator(); entry.increment(error)) {
    if (!entry->path().filename().native().starts_with('.')) entries.insert(entry->path());
  }
  return entries;
}

}  // namespace

std::vector<fs::path> FindLibriSpeechChapters(const fs::path& folder) {
  // No deeper, so that the folder of all subsets does not mix test data in.
  constexpr int kLevels = 3;
  std::vector<fs::path> chapters;
  std::vector<fs::path> folders{folder};
  for (int level = 0; level < kLevels; ++level) {
    for (const fs::path& parent : std::exchange(folders, {})) {
      for (const fs::path& entry : Entries(parent)) {
        if (entry.native().ends_with(kLibriSpeechSuffix)) {
          chapters.push_back(entry);
        } else if (entry.extension() != ".flac") {
          folders.push_back(entry);
        }
      }
    }
  }
  return chapters;
}

absl::Status ReadLibriSpeechChapter(const fs::path& transcripts, SpeechVisitor visit) {
  const std::string name = transcripts.filename();
  const std::string chapter = name.substr(0, name.size() - kLibriSpeechSuffix.size());
  std::set<std::string> unused;
  for (const fs::path& entry : Entries(transcripts.parent_path())) {
    if (entry.extension() == ".flac" && entry.filename().native().starts_with(chapter + "-"))
      unused.insert(entry.stem());
  }
  RETURN_IF_ERROR(ForEachLine(transcripts, [&](std::string_view line, int64_t number) {
    const auto [id, text] = SplitKey(line);
    unused.erase(id);
    visit(SpeechRecord{.id = id,
                       .text = text,
                       .speaker = id.substr(0, id.find('-')),
                       .audio = {.path = id + ".flac"}},
          transcripts, number);
    return absl::OkStatus();
  }));
  for (const std::string& id : unused)
    visit(BadInput("has no line for ", Quoted(id + ".flac")), transcripts, 0);
  return absl::OkStatus();
}

absl::Status ReadLjSpeech(const fs::path& metadata, SpeechVisitor visit) {
  return ForEachLine(metadata, [&](std::string_view line, int64_t number) {
    if (line.ends_with(",,") || line.ends_with(";;")) {
      visit(BadInput("ends in empty cells, as if a spreadsheet had split it at its commas"),
            metadata, number);
      return absl::OkStatus();
    }
    std::vector<std::string> cells = UnquotedCells(line, '|');
    if (std::ranges::all_of(cells, IsBlank)) return absl::OkStatus();
    while (cells.size() > 3 && IsBlank(cells.back())) cells.pop_back();
    if (cells.size() < 2 || cells.size() > 3) {
      visit(BadInput("has ", cells.size(), " cells; expected id|text|normalised text, or a header"),
            metadata, number);
      return absl::OkStatus();
    }
    const std::string id(absl::StripAsciiWhitespace(cells[0]));
    visit(SpeechRecord{.id = id,
                       .text = IsBlank(cells.back()) ? cells[1] : cells.back(),
                       .audio = {.path = id + ".wav"},
                       .audio_folder = "wavs"},
          metadata, number);
    return absl::OkStatus();
  });
}

}  // namespace lockstep
