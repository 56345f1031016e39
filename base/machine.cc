#include "base/machine.h"

#include <absl/strings/ascii.h>
#include <sched.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <thread>

namespace lockstep {
namespace {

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

}  // namespace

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
  int64_t bytes = kibibytes > 0 ? kibibytes << 10 : std::numeric_limits<int64_t>::max();
  if (int64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    bytes = std::min(bytes, limit);
  }
  return bytes;
}

int64_t ResidentBytes(int sharers) {
  const auto bytes = [](std::string_view key) {
    return std::strtoll(ProcField("/proc/self/status", key).c_str(), nullptr, 10) << 10;
  };
  return bytes("VmRSS") - bytes("RssShmem") / sharers * (sharers - 1);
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

}  // namespace lockstep
