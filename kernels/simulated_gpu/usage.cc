#include <absl/base/no_destructor.h>
#include <absl/strings/str_cat.h>

#include <algorithm>
#include <mutex>
#include <utility>
#include <vector>

#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

std::mutex mutex;

Usage& UsageSoFar() {
  static absl::NoDestructor<Usage> usage;
  return *usage;
}

void Count(Counts& counts, std::string_view name) {
  const std::scoped_lock lock(mutex);
  ++counts.by_name[std::string(name)];
}

}  // namespace

int64_t Counts::Total() const {
  int64_t total = 0;
  for (const auto& [name, count] : by_name) total += count;
  return total;
}

std::string Counts::List() const {
  using Entry = std::pair<std::string, int64_t>;
  std::vector<Entry> entries(by_name.begin(), by_name.end());
  std::ranges::stable_sort(entries, std::greater(), &Entry::second);
  std::string list = absl::StrCat(Total(), " in all");
  for (const auto& [name, count] : entries) absl::StrAppend(&list, ", ", count, " ", name);
  return list;
}

Usage TakeUsage() {
  const std::scoped_lock lock(mutex);
  return std::exchange(UsageSoFar(), {});
}

void CountOperator(std::string_view name) { Count(UsageSoFar().operators, name); }
void CountHostWait(std::string_view name) { Count(UsageSoFar().host_waits, name); }

}  // namespace lockstep::simulated_gpu
