// Runs part of a test in real processes.
#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/testing/scratch_folder.h"
#include "comm/job.h"

namespace lockstep {

// What `body` returned on each rank. A failed expectation in it fails the test.
inline std::vector<Json> OnRanks(int ranks, absl::FunctionRef<Json(Communicator&)> body,
                                 const std::string& backend = "auto") {
  const std::filesystem::path folder = ScratchFolder();
  const JobOptions options{
      .nproc = ranks, .device = "cpu", .backend = backend, .timeout = std::chrono::seconds(60)};
  Must(RunJob(options, {}, [&](Communicator& communicator) {
    const Json result = {{"value", body(communicator)}};
    if (ranks > 1 && testing::Test::HasFailure())
      return absl::AbortedError("an expectation failed");
    return WriteJson(folder / std::to_string(communicator.rank()), result);
  }));
  std::vector<Json> results(ranks);
  for (int rank = 0; rank < ranks; ++rank)
    results[rank] = Must(ReadJsonObject(folder / std::to_string(rank)))["value"];
  return results;
}

}  // namespace lockstep
