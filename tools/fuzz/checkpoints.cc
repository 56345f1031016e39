// A checkpoint's listing and state.

#include <glog/logging.h>

#include "tools/fuzz/fuzzer.h"
#include "trainer/checkpoint/checkpoint_folder.h"

namespace lockstep {

namespace fs = std::filesystem;

void Fuzz(const fs::path& folder, std::span<const fs::path> files) {
  FLAGS_minloglevel = google::GLOG_ERROR;
  VerifyCheckpoint(folder).IgnoreError();
  // With the right checksums, whatever the state says is believed.
  const absl::StatusOr<Json> state = ReadJsonObject(files[0]);
  if (!state.ok()) return;
  CheckpointFolder checkpoints(folder / ".run");
  const auto fill = [&](const fs::path& fresh) {
    fs::copy(files.back(), fresh / kOptimizerFile);
    return absl::OkStatus();
  };
  CHECK(checkpoints.Write(5, *state, fill).ok());
  checkpoints.Latest().IgnoreError();
  checkpoints.Prune(1).IgnoreError();
}

}  // namespace lockstep
