// The sets of files that a folder or a pattern names.

#include <absl/cleanup/cleanup.h>
#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <glob.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"
#include "data/records/parquet_records.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool IsPattern(const fs::path& path) {
  return path.native().find_first_of("*?[") != std::string::npos && !Exists(path);
}

std::vector<std::string> Matches(const std::string& pattern) {
  glob_t found{};
  const absl::Cleanup release = [&] { globfree(&found); };
  glob(pattern.c_str(), GLOB_NOSORT, nullptr, &found);
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

std::vector<std::string> ParquetFilesIn(const fs::path& folder) {
  std::vector<std::string> files;
  std::error_code ignored;
  for (const fs::path& file : fs::directory_iterator(folder, ignored)) {
    if (file.extension() == ".parquet" && !file.filename().native().starts_with('.'))
      files.push_back(file);
  }
  return files;
}

// A shard's name without its numbers and hashes: "train" for train-00000-of-00004-9a3f.parquet.
std::string SplitOf(const fs::path& file) {
  std::vector<std::string> words = absl::StrSplit(file.stem().native(), absl::ByAnyChar("-_."));
  for (std::string& word : words) {
    if (word == "of" || std::ranges::all_of(word, absl::ascii_isxdigit)) word.clear();
    word.erase(word.find_last_not_of("0123456789") + 1);
  }
  std::erase(words, "");
  return absl::StrJoin(words, " ");
}

// A data set on the hub keeps all its splits in one folder.
absl::Status CheckOneSplit(const fs::path& folder, const std::vector<std::string>& files) {
  std::set<std::string> splits;
  for (const std::string& file : files) splits.insert(SplitOf(file));
  if (splits.size() > 1) {
    const std::string pattern =
        "*" + absl::StrReplaceAll(*splits.rbegin(), {{" ", "*"}}) + "*.parquet";
    return BadInput(folder.string(), " seems to hold several splits: ",
                    QuotedList(std::vector(splits.begin(), splits.end())),
                    ". Name the files that you mean with a pattern, such as ",
                    ShellWord((folder / pattern).native()));
  }
  const std::string name = fs::path(files[0]).stem();
  const size_t count = name.rfind("-of-");
  if (size_t stated = 0; count != std::string::npos &&
                         absl::SimpleAtoi(name.substr(count + 4, 5), &stated) &&
                         stated > files.size()) {
    std::cerr << absl::StrCat("warning: ", Printable(folder.native()), " has only ", files.size(),
                              " of its ", stated, " shards\n");
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ShardsOf(const fs::path& path) {
  const bool is_pattern = IsPattern(path);
  std::vector<std::string> files = is_pattern ? Matches(path) : ParquetFilesIn(path);
  std::ranges::sort(files);
  if (is_pattern && files.empty())
    return absl::NotFoundError(path.string() + ": no file has or matches this name");
  if (!is_pattern && !files.empty()) RETURN_IF_ERROR(CheckOneSplit(path, files));
  return files;
}

bool IsParquetOrShards(const fs::path& path) {
  return IsPattern(path) || IsParquet(path) || !ParquetFilesIn(path).empty();
}

}  // namespace lockstep
