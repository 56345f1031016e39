#include <absl/strings/str_cat.h>

#include "comm/benchmarks/driver.h"

namespace lockstep {
namespace {

constexpr std::string_view kUsage = R"(Times the sum of a model's gradients over the ranks.

each_tensor, flat and buckets (of 10 MiB) time the sum alone. backward_then_buckets and overlapped
add the matrix products of a backward pass on 256 places.)";

void Add(const Team& team) {
  for (const char* model : {"conformer-base", "t5-small"}) {
    const auto add = [&](const char* type, const char* way, double bus_factor) {
      AddMeasurement(absl::StrCat(model, "/", type, "/", way), team,
                     {{"model", model}, {"type", type}, {"way", way}}, bus_factor);
    };
    for (const char* type : {"int64", "fp32"}) {
      for (const char* way : {"each_tensor", "flat", "buckets"})
        add(type, way, 2.0 * (team.ranks - 1) / team.ranks);
    }
    // Open MPI's blocking calls overlap nothing.
    if (team.backend == "openmpi") continue;
    for (const char* way : {"backward_then_buckets", "overlapped"}) add("int64", way, 0);
  }
}

}  // namespace
}  // namespace lockstep

int main(int argc, char** argv) {
  return lockstep::RunBenchmarks(argc, argv, lockstep::kUsage, lockstep::Add, [](int) {});
}
