#include "comm/launch/rendezvous.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>

#include "base/random.h"
#include "base/status.h"
#include "base/text/text.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

// An empty variable counts as unset.
struct Environment {
  std::string Text(const char* name) const {
    const char* value = get(name);
    return value == nullptr ? "" : value;
  }

  bool Has(const char* name) const { return !Text(name).empty(); }

  absl::StatusOr<int> Number(const char* name, int min, int max) const {
    int value = 0;
    if (absl::SimpleAtoi(Text(name), &value) && value >= min && value <= max) return value;
    return BadInput(name, " is ", Quoted(Text(name)), "; expected a number from ", min, " to ",
                    max);
  }

  absl::Status RequireAllOrNone(std::initializer_list<const char*> names) const {
    std::vector<const char*> present;
    std::vector<const char*> missing;
    for (const char* name : names) (Has(name) ? present : missing).push_back(name);
    if (present.empty() || missing.empty()) return absl::OkStatus();
    return BadInput("the environment sets ", absl::StrJoin(present, ", "), " but not ",
                    absl::StrJoin(missing, ", "), "; set all or none");
  }

  absl::FunctionRef<const char*(const char*)> get;
};

// The names of a launcher's variables, and what its others imply.
struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
  bool on_one_machine;
  std::string first_host{};  // May be empty, as may the job's name.
  std::string job{};
};

// The first of a list such as "gpu[08-11,15],login".
std::string FirstHost(std::string_view list) {
  std::string host;
  while (!list.empty() && list[0] != ',') {
    if (list[0] == '[') {
      host += list.substr(1, list.find_first_of("-,]") - 1);
      list.remove_prefix(std::min(list.find(']'), list.size() - 1));
    } else {
      host += list[0];
    }
    list.remove_prefix(1);
  }
  return host;
}

// The shell of sbatch or salloc has SLURM_PROCID too, though nothing starts other tasks beside it.
bool IsSlurmTask(const Environment& variables) {
  constexpr std::string_view kInteractiveStep = "4294967290";
  const std::string step = variables.Text("SLURM_STEP_ID");
  const bool is_batch_shell = step.empty() && variables.Text("ENVIRONMENT") == "BATCH";
  // With `srun --pty`, task 0 alone gets the terminal, and its user's commands.
  return variables.Has("SLURM_PROCID") && !is_batch_shell && step != kInteractiveStep &&
         !variables.Has("SLURM_PTY_PORT");
}

// PMI names no job, but on one machine all ranks are children of one process.
std::string PmiJob(const Environment& variables) {
  return variables.Text("MPI_LOCALNRANKS") == variables.Text("PMI_SIZE") ? absl::StrCat(getppid())
                                                                         : "";
}

// torchrun and mpirun may themselves run as a task of Slurm's, so they come first.
std::optional<Launcher> FindLauncher(const Environment& variables) {
  const auto equal = [&](const char* a, const char* b) {
    return variables.Text(a) == variables.Text(b);
  };
  if (variables.Has("RANK"))
    return Launcher{"RANK", "WORLD_SIZE", "LOCAL_RANK", equal("LOCAL_WORLD_SIZE", "WORLD_SIZE")};
  if (variables.Has("OMPI_COMM_WORLD_RANK")) {
    return Launcher{"OMPI_COMM_WORLD_RANK",
                    "OMPI_COMM_WORLD_SIZE",
                    "OMPI_COMM_WORLD_LOCAL_RANK",
                    equal("OMPI_COMM_WORLD_LOCAL_SIZE", "OMPI_COMM_WORLD_SIZE"),
                    "",
                    variables.Text("PMIX_NAMESPACE")};
  }
  // MPICH's and Intel's mpirun. srun sets these too with --mpi=pmi2, but then they equal its own.
  const bool is_slurms = variables.Has("SLURM_PROCID") && !variables.Has("MPI_LOCALRANKID");
  if (variables.Has("PMI_RANK") && !is_slurms)
    return Launcher{
        "PMI_RANK", "PMI_SIZE",       "MPI_LOCALRANKID", equal("MPI_LOCALNRANKS", "PMI_SIZE"),
        "",         PmiJob(variables)};
  if (!IsSlurmTask(variables)) return std::nullopt;
  return Launcher{"SLURM_PROCID",
                  variables.Has("SLURM_STEP_NUM_TASKS") ? "SLURM_STEP_NUM_TASKS" : "SLURM_NTASKS",
                  "SLURM_LOCALID",
                  variables.Text("SLURM_STEP_NUM_NODES") == "1",
                  FirstHost(variables.Text("SLURM_STEP_NODELIST")),
                  variables.Has("SLURM_JOB_ID")
                      ? variables.Text("SLURM_JOB_ID") + "." + variables.Text("SLURM_STEP_ID")
                      : ""};
}

absl::Status FindRankZero(const Environment& variables, const Launcher& launcher,
                          Rendezvous& rendezvous) {
  const auto lacks = [&](const char* name) {
    return BadInput("the environment sets ", launcher.rank, " but not ", name,
                    ", where the ranks meet rank 0");
  };
  const std::string host =
      variables.Has("MASTER_ADDR") ? variables.Text("MASTER_ADDR") : launcher.first_host;
  if (!launcher.on_one_machine || IsLoopback(host)) rendezvous.host = host;
  if (rendezvous.host.empty()) return lacks("MASTER_ADDR");
  if (variables.Has("MASTER_PORT")) {
    ASSIGN_OR_RETURN(rendezvous.port, variables.Number("MASTER_PORT", 1, 65535));
    return absl::OkStatus();
  }
  if (launcher.job.empty()) return lacks("MASTER_PORT");
  // Below the ports that Linux hands out by itself.
  rendezvous.port = 20000 + RandomKey(0).With(launcher.job).bits() % 10000;
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::optional<Rendezvous>> RendezvousFromEnvironment(
    absl::FunctionRef<const char*(const char*)> get_variable) {
  const Environment variables{get_variable};
  const std::optional<Launcher> launcher = FindLauncher(variables);
  const bool has_rank = variables.Has("RANK");
  if (!launcher || has_rank)
    RETURN_IF_ERROR(
        variables.RequireAllOrNone({"RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT"}));
  if (!launcher) return std::nullopt;
  RETURN_IF_ERROR(variables.RequireAllOrNone({launcher->rank, launcher->size}));
  Rendezvous rendezvous{
      .agent_serves_store = has_rank && variables.Text("TORCHELASTIC_USE_AGENT_STORE") == "True",
      .job = launcher->job,
      .source = launcher->rank};
  ASSIGN_OR_RETURN(rendezvous.size, variables.Number(launcher->size, 1, kMaxRanks));
  if (variables.Has("WORLD_SIZE") &&
      variables.Text("WORLD_SIZE") != variables.Text(launcher->size)) {
    return BadInput("WORLD_SIZE is ", Quoted(variables.Text("WORLD_SIZE")), " but ", launcher->size,
                    " is ", rendezvous.size);
  }
  // A single task of srun or mpirun may start ranks itself.
  if (!has_rank && rendezvous.size == 1) return std::nullopt;
  const auto rank = [&](const char* name) {
    return variables.Number(name, 0, rendezvous.size - 1);
  };
  ASSIGN_OR_RETURN(rendezvous.rank, rank(launcher->rank));
  ASSIGN_OR_RETURN(
      rendezvous.local_rank,
      rank(variables.Has(launcher->local_rank) ? launcher->local_rank : launcher->rank));
  RETURN_IF_ERROR(FindRankZero(variables, *launcher, rendezvous));
  return rendezvous;
}

std::string NamedRanks(std::vector<int> ranks) {
  constexpr size_t kMaxNamed = 8;
  const size_t count = ranks.size();
  ranks.resize(std::min(count, kMaxNamed));
  return absl::StrCat(count == 1 ? "rank " : "ranks ", absl::StrJoin(ranks, ", "),
                      count > kMaxNamed ? absl::StrCat(" and ", count - kMaxNamed, " more") : "");
}

}  // namespace lockstep
