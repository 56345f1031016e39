#include "tools/fuzz/fuzzer.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <vector>

namespace {

namespace fs = std::filesystem;

bool IsPlainName(std::string_view name) {
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '.' || c == '-' || c == '_';
  };
  return !name.empty() && name.size() < 100 && name[0] != '.' &&
         std::ranges::all_of(name, is_plain);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  constexpr int kNotWorthKeeping = -1;
  constexpr size_t kMaxFiles = 12;
  const std::string_view input(data, size);
  // A manifest names other files, and those of the kernel are none to read at random.
  for (const char* outside : {"dev/", "proc/", "sys/"}) {
    if (absl::StrContains(input, outside)) return kNotWorthKeeping;
  }
  const fs::path folder = fs::temp_directory_path() / ("lockstep-fuzz-" + std::to_string(getpid()));
  fs::create_directory(folder);
  std::vector<fs::path> files;
  for (const std::string_view part : absl::StrSplit(input, "\n==> ")) {
    const std::pair<std::string_view, std::string_view> file =
        absl::StrSplit(part, absl::MaxSplits('\n', 1));
    if (!IsPlainName(file.first) || files.size() == kMaxFiles) continue;
    std::ofstream(files.emplace_back(folder / file.first), std::ios::binary) << file.second;
  }
  if (!files.empty()) lockstep::Fuzz(folder, files);
  fs::remove_all(folder);
  return files.empty() ? kNotWorthKeeping : 0;
}
