#include "data/audio/header_cache.h"

#include <absl/crc/crc32c.h>

#include <cstring>

#include "base/random.h"
#include "base/status.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// A file is such rows, and then their checksum.
struct Row {
  uint64_t fingerprint;
  int64_t samples;
  int32_t sample_rate;
  int16_t channels;
  int16_t is_plain;
};
static_assert(std::has_unique_object_representations_v<Row>);
constexpr std::string_view kSuffix = ".v2";

std::string Checksum(std::string_view rows) { return absl::StrCat(absl::ComputeCrc32c(rows)); }

}  // namespace

HeaderCache::HeaderCache(const fs::path& folder, std::string_view name) {
  if (folder.empty()) return;
  path_ = folder / absl::StrCat(absl::Hex(RandomKey(0).With(name).bits()), kSuffix);
  const std::string file = ReadFile(path_).value_or("");
  const std::string_view rows(file.data(), file.size() - file.size() % sizeof(Row));
  if (file.substr(rows.size()) != Checksum(rows)) return;
  for (size_t at = 0; at < rows.size(); at += sizeof(Row)) {
    Row row{};
    std::memcpy(&row, &rows[at], sizeof row);
    entries_[row.fingerprint] = {{row.sample_rate, row.channels, row.samples, row.is_plain != 0}};
  }
}

absl::StatusOr<AudioHeader> HeaderCache::Probe(const AudioSource& source) {
  const uint64_t fingerprint = source.Fingerprint();
  if (!entries_.contains(fingerprint)) {
    ASSIGN_OR_RETURN(const AudioHeader header, ProbeAudio(source));
    entries_[fingerprint] = {header};
    ++probed_;
  }
  Entry& entry = entries_[fingerprint];
  entry.asked_for = true;
  return entry.header;
}

void HeaderCache::Save() const {
  constexpr int64_t kWorthStoring = 1000;
  if (path_.empty() || probed_ < kWorthStoring || !MakeFolder(path_.parent_path()).ok()) return;
  std::string rows;
  for (const auto& [fingerprint, entry] : entries_) {
    const AudioHeader& header = entry.header;
    const Row row{fingerprint, header.samples, header.sample_rate,
                  static_cast<int16_t>(header.channels), header.is_plain};
    if (entry.asked_for) rows.append(reinterpret_cast<const char*>(&row), sizeof row);
  }
  WriteFile(path_, rows + Checksum(rows)).IgnoreError();
}

}  // namespace lockstep
