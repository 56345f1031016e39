#include "eval/outputs/output_folder.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>

#include "base/file.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/corpora/recordings.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// That leaves room for the extension, and for the suffixes of files that are written or set aside.
constexpr size_t kMaxNameBytes = 220;

Names PartsOf(const std::string& id) {
  Names parts = absl::StrSplit(id == kStandardInput ? "stdin" : Printable(id), '/',
                               [](std::string_view part) { return !part.empty() && part != "."; });
  std::ranges::replace(parts, std::string(".."), "__");
  return parts.empty() ? Names{"_"} : parts;
}

std::string WithoutAudioExtension(const fs::path& name) {
  return HasAudioExtension(name) ? fs::path(name).replace_extension() : name;
}

}  // namespace

absl::StatusOr<OutputFolder> OutputFolder::Prepare(const fs::path& folder,
                                                   std::span<const std::string> ids,
                                                   const std::string& extension,
                                                   std::span<const std::string> operands) {
  const Names first = PartsOf(ids.front());
  int64_t shared = std::ssize(first);
  for (const std::string& id : ids) {
    const Names parts = PartsOf(id);
    if (std::ranges::max(parts, {}, &std::string::size).size() > kMaxNameBytes)
      return BadInput("--out: the id ", Quoted(id), " is too long for the name of a file");
    shared = std::min(
        {shared, std::ssize(parts) - 1, std::ranges::mismatch(parts, first).in1 - parts.begin()});
  }
  for (const std::string& operand : operands) {
    if (ids.front().starts_with(operand))
      shared = std::min(shared, std::ssize(PartsOf(operand + "/name")) - 1);
  }
  std::map<std::string, std::string> names;
  std::map<std::string, int> uses;
  for (const std::string& id : ids) {
    const Names parts = PartsOf(id);
    const auto [name, is_new] =
        names.emplace(id, absl::StrJoin(parts.begin() + shared, parts.end(), "/"));
    if (!is_new) return BadInput("--out: two inputs have the id ", Quoted(id));
    ++uses[WithoutAudioExtension(name->second)];
  }
  OutputFolder result;
  std::map<fs::path, std::string> owners;
  for (const auto& [id, name] : names) {
    // Beside each other, talk.wav and talk.mp3 keep their extensions.
    const std::string stem = WithoutAudioExtension(name);
    const fs::path file = folder / absl::StrCat(uses[stem] > 1 ? name : stem, ".", extension);
    if (const auto [owner, is_new] = owners.emplace(file, id); !is_new)
      return BadInput("--out: ", Quoted(owner->second), " and ", Quoted(id),
                      " would both be written to ", file.string());
    result.files_[id] = file;
  }
  RETURN_IF_ERROR(MakeFolder(folder));
  if (access(folder.c_str(), W_OK) != 0)
    return BadInput("--out: no file can be written into ", folder.string());
  return result;
}

absl::Status OutputFolder::Write(const std::string& id, std::string_view contents) const {
  const fs::path& file = files_.at(id);
  if (std::error_code ignored;
      fs::is_regular_file(file, ignored) && ReadFile(file).value_or("") == contents)
    return absl::OkStatus();
  RETURN_IF_ERROR(MakeFolder(file.parent_path()));
  RETURN_IF_ERROR(KeepEarlier(file, "has other contents"));
  return WriteFile(file, contents);
}

}  // namespace lockstep
