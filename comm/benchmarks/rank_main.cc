#include <gflags/gflags.h>

#include "base/program/program.h"
#include "base/status.h"
#include "comm/benchmarks/measure.h"
#include "comm/job.h"

DEFINE_string(backend, "shm", "shm, gloo or nccl.");
DEFINE_int32(nproc, 0, "Ranks to start, unless a launcher has started them.");

namespace lockstep {
namespace {

absl::Status Main(const Arguments&) {
  const JobOptions options{.nproc = FLAGS_nproc,
                           .device = FLAGS_backend == "nccl" ? "cuda" : "cpu",
                           .backend = FLAGS_backend};
  return RunJob(options, {}, [](Communicator& communicator) {
    if (communicator.backend() != FLAGS_backend)
      return BadInput(FLAGS_backend, " is not available");
    return ServeMeasurements(communicator);
  });
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunProgram(argc, argv, "The ranks that a benchmark starts.", lockstep::Main);
}
