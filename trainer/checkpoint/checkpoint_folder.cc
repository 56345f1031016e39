#include "trainer/checkpoint/checkpoint_folder.h"

#include <absl/crc/crc32c.h>
#include <absl/strings/numbers.h>
#include <absl/strings/strip.h>
#include <glog/logging.h>

#include <algorithm>
#include <set>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormatVersion = 1;
constexpr std::string_view kPrefix = "step-";

absl::StatusOr<Json> Fingerprint(const fs::path& file) {
  absl::crc32c_t checksum{0};
  uint64_t bytes = 0;
  RETURN_IF_ERROR(ForEachPiece(file, [&](std::string_view piece) {
    checksum = absl::ExtendCrc32c(checksum, piece);
    bytes += piece.size();
    return absl::OkStatus();
  }));
  return Json{{"bytes", bytes}, {"crc32c", absl::StrCat(checksum)}};
}

absl::Status CheckFiles(const fs::path& folder) {
  const std::string path = folder / kChecksumsFile;
  ASSIGN_OR_RETURN(Json listing, ReadJsonObject(path));
  RETURN_IF_ERROR(At(path, CheckFormatVersion(listing, kFormatVersion)));
  const Json& files = listing["files"];
  if (!files.contains(kStateFile) || !files.contains(kOptimizerFile))
    return BadInput(path, ": files are left out");
  for (const auto& [name, stated] : files.items()) {
    if (name.find('/') != std::string::npos)
      return BadInput(path, ": ", Quoted(name), " is not a file's name");
    ASSIGN_OR_RETURN(const Json found, Fingerprint(folder / name));
    if (found == stated) continue;
    return BadInput((folder / name).string(), ": has ", found.dump(), ", but was saved with ",
                    Printable(stated.dump()));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status VerifyCheckpoint(const fs::path& folder) {
  absl::Status status = CheckFiles(folder);
  // A read that fails may succeed next time, and says nothing against the checkpoint.
  if (!absl::IsInvalidArgument(status) && !absl::IsNotFound(status)) return status;
  return absl::DataLossError(absl::StrCat(folder.string(), " is damaged: ", status.message()));
}

absl::StatusOr<Checkpoint> ReadCheckpoint(const fs::path& folder) {
  if (!Exists(folder / kChecksumsFile) && !Exists(folder / kStateFile)) {
    return absl::DataLossError(absl::StrCat(
        folder.string(), " is not a checkpoint; a run keeps those in checkpoints/step-N"));
  }
  RETURN_IF_ERROR(VerifyCheckpoint(folder));
  ASSIGN_OR_RETURN(Json state, ReadJsonObject(folder / kStateFile));
  const std::string path = folder / kStateFile;
  if (!state["position"].is_object()) return BadInput(path, ": \"position\" must be an object");
  ASSIGN_OR_RETURN(const int64_t step,
                   At(path, IntegerField(state["position"], "step", 0, INT64_MAX)));
  return Checkpoint{folder, step, std::move(state)};
}

absl::StatusOr<std::set<std::string>> ListedFiles(const fs::path& folder) {
  ASSIGN_OR_RETURN(Json listing, ReadJsonObject(folder / kChecksumsFile));
  std::set<std::string> names{std::string(kChecksumsFile)};
  for (const auto& entry : listing["files"].items()) names.insert(entry.key());
  return names;
}

fs::path CheckpointFolder::Of(int64_t step) const { return root_ / absl::StrCat(kPrefix, step); }

absl::StatusOr<std::vector<fs::path>> CheckpointFolder::Entries() const {
  std::error_code error;
  const fs::directory_iterator entries(root_, error);
  if (error && error != std::errc::no_such_file_or_directory)
    return absl::ErrnoToStatus(error.value(), root_.string() + ": cannot list");
  return std::vector<fs::path>(begin(entries), end(entries));
}

absl::StatusOr<std::vector<int64_t>> CheckpointFolder::StepsFromLast() const {
  ASSIGN_OR_RETURN(const std::vector<fs::path> entries, Entries());
  std::vector<int64_t> steps;
  for (const fs::path& entry : entries) {
    int64_t step = 0;
    const std::string_view name =
        std::string_view(entry.native()).substr(entry.native().rfind('/') + 1);
    if (absl::SimpleAtoi(absl::StripPrefix(name, kPrefix), &step) &&
        name == absl::StrCat(kPrefix, step))
      steps.push_back(step);
  }
  std::ranges::sort(steps, std::greater());
  return steps;
}

absl::StatusOr<std::optional<Checkpoint>> CheckpointFolder::Latest() const {
  ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsFromLast());
  if (steps.empty()) return std::nullopt;
  for (const int64_t step : steps) {
    absl::StatusOr<Checkpoint> checkpoint = ReadCheckpoint(Of(step));
    if (absl::IsDataLoss(checkpoint.status())) {
      LOG(WARNING) << checkpoint.status().message();
      continue;
    }
    if (!checkpoint.ok() || checkpoint->step == step) return checkpoint;
    return BadInput(Of(step).string(), " holds step ", checkpoint->step, "; give it that name");
  }
  return absl::DataLossError(absl::StrCat("every checkpoint in ", root_.string(),
                                          " is damaged; to start again, choose another --out"));
}

absl::Status CheckpointFolder::Write(int64_t step, const Json& state,
                                     absl::FunctionRef<absl::Status(const fs::path&)> fill) const {
  return PublishFolder(Of(step), [&](const fs::path& fresh) {
    RETURN_IF_ERROR(fill(fresh));
    RETURN_IF_ERROR(WriteJson(fresh / kStateFile, state));
    Json listing = {{"format_version", kFormatVersion}};
    for (const fs::path& file : std::set<fs::path>(fs::directory_iterator(fresh), {})) {
      ASSIGN_OR_RETURN(listing["files"][file.filename().string()], Fingerprint(file));
    }
    return WriteJson(fresh / kChecksumsFile, listing);
  });
}

absl::Status CheckpointFolder::Prune(int64_t keep_last) {
  ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsFromLast());
  if (std::ssize(steps) <= keep_last) return absl::OkStatus();
  // A run that falls back to an earlier checkpoint needs the best ones as that knew them.
  std::set<int64_t> ranked;
  for (const int64_t step : std::span(steps).first(keep_last)) {
    if (!rankings_.contains(step)) {
      const absl::StatusOr<Json> state = ReadJsonObject(Of(step) / kStateFile);
      if (!state.ok()) {
        LOG(WARNING) << "no checkpoint is removed: " << state.status().message();
        return absl::OkStatus();
      }
      std::vector<int64_t>& ranking = rankings_[step];
      for (const Json& entry : state->value("ranking", Json()))
        ranking.push_back(IntegerField(entry, "step", 0, INT64_MAX).value_or(-1));
    }
    ranked.insert(rankings_[step].begin(), rankings_[step].end());
  }
  for (const int64_t step : std::span(steps).subspan(keep_last)) {
    rankings_.erase(step);
    if (ranked.contains(step)) continue;
    RETURN_IF_ERROR(
        RemoveFolder(Of(step), ListedFiles(Of(step)).value_or(std::set<std::string>())));
  }
  return absl::OkStatus();
}

absl::Status CheckpointFolder::TidyAfter(int64_t step) const {
  ASSIGN_OR_RETURN(const std::vector<fs::path> entries, Entries());
  std::error_code ignored;
  for (const fs::path& entry : entries) {
    if (entry.filename().native().starts_with(kPrefix) && entry.extension() == kPartialSuffix)
      fs::remove_all(entry, ignored);
  }
  ASSIGN_OR_RETURN(const std::vector<int64_t> steps, StepsFromLast());
  for (const int64_t later : steps) {
    if (later <= step) break;
    RETURN_IF_ERROR(SetAside(Of(later), ".damaged").status());
  }
  return absl::OkStatus();
}

}  // namespace lockstep
