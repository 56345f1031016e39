// Google Benchmark's side of the benchmarks. It starts ranks, and asks them for measurements.
#pragma once

#include <absl/functional/function_ref.h>

#include <string>
#include <string_view>

#include "base/json.h"

namespace lockstep {

struct Team {
  std::string backend;
  int ranks;

  bool operator==(const Team&) const = default;
};

// Registers NAME/BACKEND/ranks:N. As in nccl-tests, its `algbw` is the bytes over the time, and its
// `busbw` that times `bus_factor`.
void AddMeasurement(const std::string& name, const Team& team, const Json& request,
                    double bus_factor);

// The median over the repetitions, or 0 if it has not run.
double MeasuredSeconds(const std::string& name, const Team& team);

// A whole main. `add` is called for each team that the flags ask for, and `report` for each number
// of ranks at the end.
int RunBenchmarks(int argc, char** argv, std::string_view usage,
                  absl::FunctionRef<void(const Team&)> add,
                  absl::FunctionRef<void(int ranks)> report);

}  // namespace lockstep
