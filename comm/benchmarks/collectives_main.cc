#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>

#include <iostream>

#include "comm/benchmarks/driver.h"

namespace lockstep {
namespace {

constexpr int64_t kKibibytes[] = {4,       16,       64,       256,      1 << 10,
                                  4 << 10, 10 << 10, 16 << 10, 64 << 10, 256 << 10};

std::string SizeName(int64_t kibibytes) {
  return kibibytes < 1024 ? absl::StrCat(kibibytes, "KiB") : absl::StrCat(kibibytes >> 10, "MiB");
}

std::string Name(std::string_view collective, std::string_view type, int64_t kibibytes) {
  return absl::StrCat(collective, "/", type, "/", SizeName(kibibytes));
}

void Add(const Team& team) {
  const auto add = [&](const char* collective, const char* type, double bus_factor) {
    for (const int64_t size : kKibibytes) {
      AddMeasurement(Name(collective, type, size), team,
                     {{"collective", collective}, {"type", type}, {"bytes", size << 10}},
                     bus_factor);
    }
  };
  const double others = (team.ranks - 1.0) / team.ranks;
  // Every rank copies a buffer of that size, all at once.
  if (team.backend == "shm") add("memcpy", "int64", 1);
  for (const char* type : {"int64", "fp64", "fp32", "bf16"}) {
    if (team.backend == "openmpi" && type == std::string_view("bf16")) continue;
    add("all_reduce", type, 2 * others);
    add("reduce_scatter", type, others);
  }
  // These only move bytes, whatever the type.
  add("all_gather", "int64", others);
  add("all_to_all", "int64", others);
  add("broadcast", "int64", 1);
  AddMeasurement("barrier", team, {{"collective", "barrier"}, {"type", "int64"}, {"bytes", 0}}, 0);
}

// On standard error, which leaves --benchmark_format=json its output.
void PrintRatios(int ranks) {
  std::string rows;
  for (const int64_t size : kKibibytes) {
    const auto seconds = [&](const char* collective, const char* backend) {
      return MeasuredSeconds(Name(collective, "int64", size), {backend, ranks});
    };
    const double shm = seconds("all_reduce", "shm");
    if (shm == 0) continue;
    absl::StrAppendFormat(&rows, "%8s %10.1f", SizeName(size), shm * 1e6);
    for (const double other : {seconds("all_reduce", "gloo"), seconds("all_reduce", "openmpi"),
                               seconds("memcpy", "shm")})
      absl::StrAppendFormat(&rows, " %9s", other > 0 ? absl::StrFormat("%.2f", other / shm) : "-");
    rows += '\n';
  }
  if (rows.empty()) return;
  std::cerr << "\nint64 all-reduce on " << ranks
            << " ranks: shm's time, and the others' over that\n"
            << "    size   shm (us)      gloo   openmpi    memcpy\n"
            << rows;
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunBenchmarks(argc, argv,
                                 "Times each collective by type, size, backend and ranks.",
                                 lockstep::Add, lockstep::PrintRatios);
}
