#include "base/machine.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <thread>

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// The value of the first "key: value" line of a file in /proc, or nothing.
std::string ProcField(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) {
      return std::string(absl::StripAsciiWhitespace(line.substr(line.find(':') + 1)));
    }
  }
  return "";
}

// The folders of the process's cgroups for `controller`, of versions 1 and 2, and of their parents.
std::vector<fs::path> CgroupFolders(const fs::path& root, std::string_view controller) {
  std::vector<fs::path> folders;
  std::ifstream memberships(root / "proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    const std::vector<std::string> fields = absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const bool is_version_1 = !fields[1].empty();
    if (is_version_1 &&
        !absl::StrContains("," + fields[1] + ",", absl::StrCat(",", controller, ",")))
      continue;
    folders.push_back(root / "sys/fs/cgroup" / (is_version_1 ? controller : ""));
    for (const fs::path& part : fs::path(fields[2]).relative_path())
      folders.push_back(folders.back() / part);
  }
  return folders;
}

}  // namespace

CgroupLimits CgroupLimits::Read(const fs::path& root) {
  CgroupLimits limits;
  for (const fs::path& folder : CgroupFolders(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      if (int64_t bytes = 0; std::ifstream(folder / name) >> bytes)
        limits.memory_bytes = std::min(limits.memory_bytes, bytes);
    }
  }
  for (const fs::path& folder : CgroupFolders(root, "cpu")) {
    int64_t quota = 0;
    int64_t period = 0;
    std::ifstream(folder / "cpu.max") >> quota >> period;
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
    if (quota > 0 && period > 0)
      limits.cores = std::min(limits.cores, (quota + period - 1) / period);
  }
  return limits;
}

int64_t CountUsableCores() {
  return std::min(std::ssize(UsableCores()), CgroupLimits::Read().cores);
}

std::vector<int> UsableCores() {
  cpu_set_t allowed;
  const bool is_known = sched_getaffinity(0, sizeof allowed, &allowed) == 0;
  const int end = is_known ? CPU_SETSIZE : std::max<int>(1, std::thread::hardware_concurrency());
  std::vector<int> cores;
  for (int core = 0; core < end; ++core) {
    if (!is_known || CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

int64_t AvailableMemoryBytes() {
  const int64_t kibibytes =
      std::strtoll(ProcField("/proc/meminfo", "MemAvailable").c_str(), nullptr, 10);
  return std::min(kibibytes > 0 ? kibibytes << 10 : INT64_MAX, CgroupLimits::Read().memory_bytes);
}

int64_t ResidentBytes(int sharers) {
  const auto bytes = [](std::string_view key) {
    return std::strtoll(ProcField("/proc/self/status", key).c_str(), nullptr, 10) << 10;
  };
  return bytes("VmRSS") - bytes("RssShmem") / sharers * (sharers - 1);
}

std::string HostName() {
  std::array<char, 256> host{};
  gethostname(host.data(), host.size() - 1);
  return host.data();
}

std::string ProcessorModel() {
  const auto field = [](std::string_view key) { return ProcField("/proc/cpuinfo", key); };
  // Virtual machines give many generations one name.
  return field("model name") + " (family " + field("cpu family") + ", model " + field("model\t") +
         ")";
}

std::string Variable(std::initializer_list<const char*> names, std::string otherwise) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name); value != nullptr && *value != 0) return value;
  }
  return otherwise;
}

std::string WithHomeExpanded(std::string_view path) {
  if (path != "~" && !path.starts_with("~/")) return std::string(path);
  return absl::StrCat(Variable({"HOME"}, "~"), path.substr(1));
}

fs::path CacheFolder(std::string_view name) {
  for (const auto& [variable, below] : {std::pair{"LOCKSTEP_CACHE", ""},
                                        {"XDG_CACHE_HOME", "lockstep"},
                                        {"HOME", ".cache/lockstep"}}) {
    if (const std::string value = Variable({variable}); !value.empty())
      return fs::path(value) / below / name;
  }
  return {};
}

}  // namespace lockstep
