#include "comm/benchmarks/driver.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <benchmark/benchmark.h>
#include <fcntl.h>
#include <gflags/gflags.h>
#include <glog/logging.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <map>
#include <optional>

#include "base/file.h"
#include "base/program/program.h"
#include "base/setting.h"
#include "base/shipped.h"
#include "base/status.h"
#include "base/text/text.h"

DEFINE_string(backends, "shm,gloo,openmpi", "Of shm, gloo, nccl and openmpi.");
DEFINE_string(ranks, "2,4", "The numbers of ranks.");
DEFINE_string(launcher, "",
              "A command that starts one number of --ranks in place of the benchmark, such as "
              "'srun --nodes=2 --ntasks=16'. It must pass standard input to rank 0.");

namespace lockstep {
namespace {

absl::StatusOr<Arguments> CommandOf(const Team& team) {
  if (team.backend == "openmpi") {
    ASSIGN_OR_RETURN(const auto mpirun, ShippedFile("../lockstep_mpi/prefix/bin/mpirun"));
    ASSIGN_OR_RETURN(const auto program, ShippedFile("comm/benchmark_mpi_rank"));
    return Arguments{canonical(mpirun),
                     "--allow-run-as-root",
                     "--oversubscribe",
                     "--mca",
                     "pml",
                     "ob1",
                     "--mca",
                     "btl",
                     "self,sm",
                     "-n",
                     absl::StrCat(team.ranks),
                     program};
  }
  ASSIGN_OR_RETURN(const auto program, ShippedFile("comm/benchmark_rank"));
  Arguments words = absl::StrSplit(FLAGS_launcher, ' ', absl::SkipEmpty());
  const int nproc = words.empty() ? team.ranks : 0;
  words.insert(words.end(),
               {program, "--backend=" + team.backend, absl::StrCat("--nproc=", nproc)});
  return words;
}

// A team's processes, which end with their input.
class RunningTeam {
 public:
  RunningTeam(Team team, Arguments command) : team(std::move(team)) {
    std::array<int, 2> requests{};
    std::array<int, 2> replies{};
    PCHECK(pipe2(requests.data(), O_CLOEXEC) == 0 && pipe2(replies.data(), O_CLOEXEC) == 0);
    const Descriptor input(requests[0]);
    const Descriptor output(replies[1]);
    requests_ = Descriptor(requests[1]);
    replies_ = Descriptor(replies[0]);
    process_ = fork();
    PCHECK(process_ >= 0);
    if (process_ > 0) return;
    dup2(input.get(), STDIN_FILENO);
    dup2(output.get(), STDOUT_FILENO);
    std::vector<char*> arguments(command.size() + 1);
    std::ranges::transform(command, arguments.begin(),
                           [](std::string& word) { return word.data(); });
    execvp(arguments[0], arguments.data());
    perror(arguments[0]);
    _exit(EXIT_FAILURE);
  }

  ~RunningTeam() {
    requests_ = Descriptor();
    waitpid(process_, nullptr, 0);
  }

  absl::StatusOr<Json> Ask(const Json& request) const {
    RETURN_IF_ERROR(WriteAll(requests_, "the ranks", request.dump() + "\n"));
    std::string line;
    for (char byte = 0; read(replies_.get(), &byte, 1) == 1; line += byte) {
      if (byte == '\n') return ParseJsonObject(line);
    }
    return absl::AbortedError("the ranks have ended");
  }

  const Team team;

 private:
  Descriptor requests_;
  Descriptor replies_;
  pid_t process_;
};

// One at a time, because Open MPI's ranks spin while they wait.
std::optional<RunningTeam> running;
std::map<std::string, std::vector<double>> seconds_by_name;
absl::Status first_error;

absl::StatusOr<Json> Measure(const Team& team, const Json& request) {
  if (!running || running->team != team) {
    ASSIGN_OR_RETURN(Arguments command, CommandOf(team));
    running.emplace(team, std::move(command));
  }
  ASSIGN_OR_RETURN(Json reply, running->Ask(request));
  if (reply["ranks"] != team.ranks)
    return BadInput("--launcher started ", reply["ranks"].dump(), " ranks");
  return reply;
}

std::string FullName(const std::string& name, const Team& team) {
  return absl::StrCat(name, "/", team.backend, "/ranks:", team.ranks);
}

absl::Status Run(absl::FunctionRef<void(const Team&)> add, absl::FunctionRef<void(int)> report) {
  std::vector<int> counts;
  for (const std::string_view count : absl::StrSplit(FLAGS_ranks, ',')) {
    if (!absl::SimpleAtoi(count, &counts.emplace_back()) || counts.back() < 1 ||
        counts.back() > 512)
      return BadInput("--ranks has ", Quoted(count), "; expected numbers from 1 to 512");
    for (const std::string_view backend : absl::StrSplit(FLAGS_backends, ',')) {
      RETURN_IF_ERROR(ParseChoice<int>("--backends", backend,
                                       {{"shm", 0}, {"gloo", 0}, {"nccl", 0}, {"openmpi", 0}})
                          .status());
      add({std::string(backend), counts.back()});
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  benchmark::RunSpecifiedBenchmarks();
  running.reset();
  for (const int count : counts) report(count);
  return first_error;
}

}  // namespace

void AddMeasurement(const std::string& name, const Team& team, const Json& request,
                    double bus_factor) {
  const auto measure = [=, full_name = FullName(name, team)](benchmark::State& state) {
    while (state.KeepRunning()) {
      const absl::StatusOr<Json> reply = Measure(team, request);
      if (!reply.ok()) {
        first_error.Update(At(full_name, reply.status()));
        running.reset();
        return state.SkipWithError(std::string(reply.status().message()));
      }
      const double seconds = seconds_by_name[full_name].emplace_back(reply->at("seconds"));
      state.SetIterationTime(seconds);
      if (bus_factor == 0) continue;
      const double bandwidth = reply->at("bytes").get<double>() / seconds;
      state.counters["algbw_B/s"] = bandwidth;
      state.counters["busbw_B/s"] = bandwidth * bus_factor;
    }
  };
  // The ranks repeat the work themselves.
  benchmark::RegisterBenchmark(FullName(name, team), measure)
      ->Iterations(1)
      ->UseManualTime()
      ->Unit(benchmark::kMicrosecond);
}

double MeasuredSeconds(const std::string& name, const Team& team) {
  std::vector<double>& times = seconds_by_name[FullName(name, team)];
  std::ranges::sort(times);
  return times.empty() ? 0 : times[times.size() / 2];
}

int RunBenchmarks(int argc, char** argv, std::string_view usage,
                  absl::FunctionRef<void(const Team&)> add,
                  absl::FunctionRef<void(int ranks)> report) {
  const std::string whole_usage = absl::StrCat(
      usage, "\n\nGoogle Benchmark's flags apply too, such as --benchmark_filter=REGEX.");
  if (std::find(argv, argv + argc, std::string_view("--help")) == argv + argc)
    benchmark::Initialize(&argc, argv);
  return RunProgram(argc, argv, whole_usage, [&](const Arguments&) { return Run(add, report); });
}

}  // namespace lockstep
