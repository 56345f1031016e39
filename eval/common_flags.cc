#include "eval/common_flags.h"

#include "base/status.h"

DEFINE_int32(
    nproc, 0,
    "Ranks to start here. 0: every GPU, else every core, as the work and the memory allow.");
DEFINE_int32(threads, 1, "Threads of each rank. Unlike --nproc, it may change the bits.");
DEFINE_string(device, "auto", "cpu, cuda, or auto: cuda if the build has it and finds a GPU.");
DEFINE_string(backend, "auto", "gloo, nccl, or auto: nccl on GPUs and gloo otherwise.");
DEFINE_int32(timeout, 600, "Seconds that a rank waits for the others before the job ends.");
DEFINE_bool(skip_bad_records, false,
            "List, count and leave out bad records, where the default is to stop.");

namespace lockstep {

absl::StatusOr<JobOptions> JobOptionsFromFlags() {
  JobOptions options{.nproc = FLAGS_nproc,
                     .threads = FLAGS_threads,
                     .device = FLAGS_device,
                     .backend = FLAGS_backend,
                     .timeout = std::chrono::seconds(FLAGS_timeout)};
  RETURN_IF_ERROR(CheckJobOptions(options));
  return options;
}

}  // namespace lockstep
