#include "comm/job.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <sys/wait.h>
#include <unistd.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include <cstdlib>

#include "base/machine.h"
#include "base/program/program.h"
#include "base/program/whole_lines.h"
#include "base/setting.h"
#include "base/status.h"
#include "base/text/text.h"
#include "comm/backends/c10d.h"
#include "comm/backends/shm/shm_communicator.h"
#include "comm/check_same.h"
#include "comm/launch/launcher.h"
#include "comm/launch/watchdog.h"
#include "kernels/device/accelerator.h"
#include "kernels/runtime/heap.h"
#include "kernels/simd/processor.h"

namespace lockstep {
namespace {

constexpr int kMaxLocalRanks = 1024;
constexpr int kMaxThreads = 1024;

enum class Backend { kAuto, kShm, kGloo, kNccl };

struct Placement {
  int gpus = 0;  // 0 on the CPU.
  Backend backend = Backend::kAuto;
  std::optional<Rendezvous> given;  // By the environment.
};

absl::StatusOr<Placement> Place(const JobOptions& options) {
  JobOptions checked;
  RETURN_IF_ERROR(
      SetFromFlags({checked.Settings()}, {{"nproc", options.nproc}, {"threads", options.threads}}));
  if (options.timeout.count() <= 0) return BadInput("--timeout must be positive");
  Placement placement;
  ASSIGN_OR_RETURN(placement.given, RendezvousFromEnvironment(std::getenv));
  if (placement.given && options.nproc > 1) {
    return BadInput("--nproc starts ranks, but ", placement.given->source,
                    " says that this process is one; drop either");
  }
  ASSIGN_OR_RETURN(const bool may_use_gpus,
                   ParseChoice<bool>("--device", options.device,
                                     {{"auto", true}, {"cpu", false}, {"cuda", true}}));
  placement.gpus = may_use_gpus ? CountGpus() : 0;
  if (options.device == "cuda" && placement.gpus == 0) {
    return BadInput("--device=cuda, but ", at::detail::getCUDAHooks().isBuilt()
                                               ? "CUDA finds no GPU"
                                               : "this is the CPU build; build with --config=cuda");
  }
  const Backend usual = placement.gpus > 0 ? Backend::kNccl : Backend::kAuto;
  ASSIGN_OR_RETURN(placement.backend, ParseChoice<Backend>("--backend", options.backend,
                                                           {{"auto", usual},
                                                            {"shm", Backend::kShm},
                                                            {"gloo", Backend::kGloo},
                                                            {"nccl", Backend::kNccl}}));
  if (placement.backend == Backend::kShm && placement.gpus > 0) {
    return BadInput("--backend=shm needs --device=cpu");
  }
  if (placement.backend == Backend::kNccl && placement.gpus == 0) {
    return BadInput("--backend=nccl needs --device=cuda");
  }
  if (placement.backend == Backend::kNccl && options.nproc > placement.gpus) {
    return BadInput("NCCL needs a GPU for each rank: --nproc is ", options.nproc, " and there are ",
                    placement.gpus);
  }
  return placement;
}

int DefaultRanks(const JobOptions& options, const Placement& placement, const Workload& workload) {
  const int64_t fitting =
      placement.gpus > 0
          ? placement.gpus
          : std::min<int64_t>(CountUsableCores() / std::max(options.threads, 1),
                              (AvailableMemoryBytes() - workload.shared_memory_bytes) /
                                  std::max<int64_t>(workload.memory_bytes_per_rank, 1));
  const bool takes_all = placement.gpus > 0 && workload.uses_every_gpu;
  const int64_t ranks = std::clamp<int64_t>(
      fitting, 1, takes_all ? kMaxRanks : std::max<int64_t>(1, workload.useful_ranks));
  return ranks < workload.rank_multiple ? ranks : ranks - ranks % workload.rank_multiple;
}

absl::Status CompareRanks(Communicator& communicator, const Workload& workload) {
  const std::string kernels = KernelFingerprint(communicator.device(), workload.has_portable_bits);
  ASSIGN_OR_RETURN(const std::vector<std::string> all_kernels,
                   communicator.AllGatherBytes(kernels));
  const auto other = std::ranges::find_if(all_kernels, [&](auto& text) { return text != kernels; });
  LOG_IF(WARNING, communicator.rank() == 0 && other != all_kernels.end())
      << "the bits will depend on the ranks: rank 0 has " << kernels << ", and rank "
      << other - all_kernels.begin() << " has " << *other;
  for (const auto& [name, value] : workload.identity) {
    RETURN_IF_ERROR(CheckSame(communicator, name, value));
  }
  return absl::OkStatus();
}

struct Connection {
  Meeting meeting;
  std::unique_ptr<Watchdog> watchdog;
  std::unique_ptr<Communicator> communicator;
};

absl::StatusOr<Connection> ConnectAlone(at::Device device, std::chrono::milliseconds timeout) {
  Connection connection{.communicator = MakeSoloCommunicator(device)};
  ASSIGN_OR_RETURN(connection.watchdog,
                   Watchdog::Start({}, timeout, [](const std::string& text) { return text; }));
  return connection;
}

absl::StatusOr<std::unique_ptr<Communicator>> MakeCommunicator(const Meeting& meeting,
                                                               const Rendezvous& rendezvous,
                                                               Backend backend, at::Device device,
                                                               int64_t buffer_bytes) {
  if (backend == Backend::kNccl) return MakeNcclCommunicator(meeting, rendezvous, device);
  ASSIGN_OR_RETURN(std::unique_ptr<Communicator> gloo,
                   MakeGlooCommunicator(meeting, rendezvous, device));
  if (backend == Backend::kGloo) return gloo;
  absl::StatusOr<std::unique_ptr<Communicator>> shm = MakeShmCommunicator(*gloo, buffer_bytes);
  if (absl::IsResourceExhausted(shm.status())) {
    LOG_IF(WARNING, rendezvous.rank == 0)
        << (backend == Backend::kShm ? "--backend=shm cannot be kept; " : "")
        << "using Gloo, which is slower: " << shm.status().message();
    return gloo;
  }
  if (absl::IsFailedPrecondition(shm.status()) && backend == Backend::kAuto) return gloo;
  // No rank closes Gloo's sockets while another still reads from them.
  if (shm.ok()) RETURN_IF_ERROR((*shm)->StartBarrier()->Wait());
  return At("--backend=shm", std::move(shm));
}

// A subgroup gets shared memory if it is on one machine, even where the whole job is not.
Communicator::Connector SubgroupConnector(const Meeting& meeting, const Rendezvous& rendezvous,
                                          Backend backend) {
  return [=](const Communicator::Subgroup& subgroup, size_t number) {
    const Meeting apart{
        c10::make_intrusive<c10d::PrefixStore>(
            absl::StrCat("subgroup ", number, " ", subgroup.ranks[0]), meeting.store),
        meeting.own_address};
    Rendezvous among = rendezvous;
    among.rank = std::ranges::find(subgroup.ranks, rendezvous.rank) - subgroup.ranks.begin();
    among.size = std::ssize(subgroup.ranks);
    const bool is_on_hosts = backend == Backend::kNccl && subgroup.device.is_cpu();
    return MakeCommunicator(apart, among, is_on_hosts ? Backend::kAuto : backend, subgroup.device,
                            subgroup.buffer_bytes);
  };
}

absl::StatusOr<Connection> ConnectRanks(const Rendezvous& rendezvous, Backend backend,
                                        at::Device device, std::chrono::milliseconds timeout,
                                        int64_t buffer_bytes) {
  Connection connection;
  ASSIGN_OR_RETURN(connection.meeting, Meet(rendezvous, timeout));
  const auto share = [&](const char* key, std::string text) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(WithPeers([&] {
      if (rendezvous.rank == 0) connection.meeting.store->set(key, text);
      text = connection.meeting.store->get_to_str(key);
    }));
    return text;
  };
  ASSIGN_OR_RETURN(connection.watchdog,
                   Watchdog::Start(rendezvous, timeout, [&](const std::string& text) {
                     return share("watchdog", text);
                   }));
  // With different backends they could not even compare their flags.
  const std::string own_choice = absl::StrCat(static_cast<int>(backend), " ", device.is_cuda());
  ASSIGN_OR_RETURN(const std::string first_choice, share("backend", own_choice));
  if (own_choice != first_choice) {
    connection.watchdog.release()->ExpectEnd();
    return BadInput("ranks 0 and ", rendezvous.rank,
                    " differ in their --backend, or in having a GPU");
  }
  absl::StatusOr<std::unique_ptr<Communicator>> communicator =
      MakeCommunicator(connection.meeting, rendezvous, backend, device, buffer_bytes);
  if (!communicator.ok()) connection.watchdog.release()->ExpectEnd();
  ASSIGN_OR_RETURN(connection.communicator, std::move(communicator));
  connection.communicator->ConnectSubgroupsBy(
      SubgroupConnector(connection.meeting, rendezvous, backend));
  return connection;
}

// No rank closes its sockets while another still needs them, or would take that for a failure.
absl::Status Part(Connection& connection) {
  RETURN_IF_ERROR(connection.communicator->StartBarrier()->Wait());
  connection.watchdog->ExpectEnd();
  return connection.communicator->StartBarrier()->Wait();
}

// LLVM's OpenMP marks each process with a file in /dev/shm, which only its exit handler removes.
// The file serves to notice a second copy of the library as that loads.
void RemoveOpenMpFile() {
  unlink(absl::StrCat("/dev/shm/__KMP_REGISTERED_LIB_", getpid(), "_", getuid()).c_str());
}

absl::Status RunRank(const JobOptions& options, const Placement& placement,
                     const Workload& workload, const Rendezvous& rendezvous,
                     absl::FunctionRef<absl::Status(Communicator&)> body) {
  const at::Device device = placement.gpus > 0
                                ? at::Device(at::kCUDA, rendezvous.local_rank % placement.gpus)
                                : at::Device(at::kCPU);
  at::set_num_threads(std::max(options.threads, 1));
  at::get_num_threads();  // In a forked process, OpenMP writes its file only at this call.
  RemoveOpenMpFile();
  if (device.is_cuda()) MakeGpusDeterministic();
  KeepFreedMemory();
  const c10::DeviceGuard current_device(device);
  ASSIGN_OR_RETURN(Connection connection,
                   rendezvous.size > 1 || options.backend != "auto"
                       ? ConnectRanks(rendezvous, placement.backend, device, options.timeout,
                                      workload.buffer_bytes_per_rank)
                       : ConnectAlone(device, options.timeout));
  Communicator& communicator = *connection.communicator;
  absl::Status status = CatchExceptions([&] {
    ASSIGN_OR_RETURN(const int cores, CoresOfRank(communicator));
    if (options.threads == 0) at::set_num_threads(std::clamp(cores, 1, kMaxThreads));
    RETURN_IF_ERROR(CompareRanks(communicator, workload));
    RETURN_IF_ERROR(body(communicator));
    RETURN_IF_ERROR(FinishOutput());
    return Part(connection);
  });
  if (status.ok() || rendezvous.size == 1) return status;
  // The watchdog can name the rank that was lost, which the collectives cannot.
  if (absl::IsUnavailable(status)) std::this_thread::sleep_for(std::chrono::seconds(1));
  // The communicator's destructor would wait for the other ranks, and the watchdog's would make
  // them end before this rank has said why.
  connection.watchdog.release()->ExpectEnd();
  std::ignore = connection.communicator.release();
  return status;
}

}  // namespace

// Asks in a child, because a process that has touched CUDA cannot fork working ranks.
int CountGpus() {
  if (!at::detail::getCUDAHooks().isBuilt()) return 0;
  const pid_t child = fork();
  if (child == 0) _exit(torch::cuda::device_count());
  int status = 0;
  return child > 0 && waitpid(child, &status, 0) > 0 && WIFEXITED(status) ? WEXITSTATUS(status) : 0;
}

SettingGroup JobOptions::Settings() {
  const auto parse_seconds = [](std::string_view text) -> absl::StatusOr<std::chrono::seconds> {
    if (int seconds; absl::SimpleAtoi(text, &seconds)) return std::chrono::seconds(seconds);
    return BadInput("expected a whole number of seconds, found ", Quoted(text));
  };
  return {
      "Ranks",
      {{"nproc", InRange(nproc, 0, kMaxLocalRanks),
        "Ranks to start here. 0: every GPU, else every core, as the work and the memory allow.",
        Setting::kPerMachine},
       {"threads", InRange(threads, 0, kMaxThreads),
        "Threads of each rank. 0: its share of the cores. In fp32 and int8 they change no bit of "
        "our own models.",
        Setting::kPerMachine},
       {"device", device, "cpu, cuda, or auto: cuda if the build has it and finds a GPU."},
       {"backend", backend,
        "shm, gloo, nccl, or auto: nccl on GPUs, shm on one machine, and else gloo."},
       {"timeout", ParsedBy(timeout, absl::StrCat(timeout.count() / 1000), parse_seconds),
        "The job ends after so many seconds without progress on any rank.", Setting::kPerMachine}},
      Setting::kFreeOnResume};
}

absl::Status CheckJobOptions(const JobOptions& options) { return Place(options).status(); }

absl::StatusOr<bool> HoldsRankZero() {
  ASSIGN_OR_RETURN(const std::optional<Rendezvous> given, RendezvousFromEnvironment(std::getenv));
  return !given || given->rank == 0;
}

std::string KernelFingerprint(at::Device device, bool has_portable_bits) {
  if (has_portable_bits && device.is_cpu() && simd::HasPortableBits())
    return "the portable kernels";
  std::string fingerprint = absl::StrCat(ProcessorModel(), ", ", at::get_cpu_capability(),
                                         ", LibTorch " TORCH_VERSION ", ", DescribeDevice(device),
                                         ", --threads=", at::get_num_threads());
  // LibTorch's libraries choose other kernels, or divide their work otherwise, under these.
  for (const char* name :
       {"MKL_CBWR", "MKL_DYNAMIC", "MKL_ENABLE_INSTRUCTIONS", "MKL_DOMAIN_NUM_THREADS",
        "MKL_NUM_STRIPES", "OMP_DYNAMIC", "OMP_THREAD_LIMIT", "KMP_DEVICE_THREAD_LIMIT",
        "ONEDNN_MAX_CPU_ISA", "DNNL_MAX_CPU_ISA", "ONEDNN_DEFAULT_FPMATH_MODE",
        "DNNL_DEFAULT_FPMATH_MODE", "NVIDIA_TF32_OVERRIDE"}) {
    if (const std::string value = Variable({name}); !value.empty())
      absl::StrAppend(&fingerprint, ", ", name, "=", value);
  }
  return fingerprint;
}

absl::StatusOr<int> CoresOfRank(Communicator& communicator) {
  // A launcher may have given each rank cores of its own, or left all ranks of a machine all cores.
  const std::string place = absl::StrCat(HostName(), " ", absl::StrJoin(UsableCores(), ","));
  ASSIGN_OR_RETURN(const std::vector<std::string> places, communicator.AllGatherBytes(place));
  return static_cast<int>(CountUsableCores() / std::ranges::count(places, place));
}

absl::StatusOr<int64_t> MemoryForEachRank(Communicator& communicator) {
  const at::Device device = communicator.device();
  const std::string place = absl::StrCat(HostName(), " ", device.str());
  const int64_t bytes =
      device.is_cuda() ? TheAccelerator().MemoryBytes(device) : AvailableMemoryBytes();
  ASSIGN_OR_RETURN(const std::vector<std::string> places, communicator.AllGatherBytes(place));
  // A launcher may show each rank its own GPU as the first. Only Gloo lets ranks share one.
  const int64_t sharers = communicator.backend() == "nccl" ? 1 : std::ranges::count(places, place);
  const at::Tensor least = at::full({1}, bytes / sharers, at::device(device).dtype(at::kLong));
  RETURN_IF_ERROR(communicator.StartAllReduce(least, Combine::kMin)->Wait());
  return least.item<int64_t>();
}

absl::Status RunJob(const JobOptions& options, const Workload& workload,
                    absl::FunctionRef<absl::Status(Communicator&)> body) {
  ASSIGN_OR_RETURN(const Placement placement, Place(options));
  WriteWholeLines();
  const auto run_rank = [&](const Rendezvous& rendezvous) {
    return RunRank(options, placement, workload, rendezvous, body);
  };
  if (placement.given) {
    return At(absl::StrCat("rank ", placement.given->rank), run_rank(*placement.given));
  }
  const int ranks = options.nproc > 0 ? options.nproc : DefaultRanks(options, placement, workload);
  RemoveOpenMpFile();
  return ranks == 1 ? run_rank(Rendezvous()) : LaunchRanks(ranks, run_rank, options.timeout);
}

}  // namespace lockstep
