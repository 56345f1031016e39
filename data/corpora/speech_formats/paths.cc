#include "data/corpora/speech_formats/paths.h"

#include <absl/strings/match.h>

#include <algorithm>
#include <vector>

#include "base/file.h"
#include "base/machine.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

bool HasPlaceholder(std::string_view stated) {
  const size_t slash = stated.find('/');
  return slash != std::string_view::npos &&
         (stated[0] == '$' || (stated[0] == '{' && stated[slash - 1] == '}'));
}

// Manifests often state paths from the root of their project.
std::string Remedy(const fs::path& relative, const fs::path& manifest) {
  std::error_code ignored;
  for (fs::path folder = fs::absolute(manifest, ignored).lexically_normal();
       folder.has_relative_path();) {
    folder = folder.parent_path();
    if (Exists(folder / relative)) return "--data_root=" + folder.string() + " would find it";
  }
  return "--data_root names another folder";
}

}  // namespace

absl::StatusOr<std::string> FindStatedFile(std::string_view stated, const fs::path& manifest,
                                           const fs::path& data_root, std::string_view subfolder) {
  if (stated.empty() || absl::StrContains(stated, '\0'))
    return BadInput("the path is empty or holds a NUL");
  if (absl::StrContains(stated, "://"))
    return BadInput(Quoted(stated), " is a URL; download the file, and list its path");
  if (stated[0] == '/' || stated.starts_with("~/")) return WithHomeExpanded(stated);
  const bool has_placeholder = HasPlaceholder(stated);
  std::string relative(has_placeholder ? stated.substr(stated.find('/') + 1) : stated);
  std::vector<fs::path> roots{manifest.parent_path()};
  if (!data_root.empty()) roots.insert(has_placeholder ? roots.begin() : roots.end(), data_root);
  roots.emplace_back();
  for (const fs::path& root : roots) {
    if (!subfolder.empty() && Exists(root / subfolder / relative))
      return root / subfolder / relative;
    if (Exists(root / relative)) return root / relative;
  }
  if (absl::StrContains(stated, '\\')) {
    std::string slashed(stated);
    std::ranges::replace(slashed, '\\', '/');
    return FindStatedFile(slashed, manifest, data_root, subfolder);
  }
  const fs::path sought = fs::path(subfolder) / relative;
  return absl::NotFoundError(absl::StrCat(
      sought.string(), " is missing: it is neither beside this file nor in the working folder",
      data_root.empty() ? "" : " or " + data_root.string(), "; ", Remedy(sought, manifest)));
}

}  // namespace lockstep
