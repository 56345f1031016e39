// The speed and the memory of a run, over the steps since they were last asked for.
#pragma once

#include "base/stopwatch.h"
#include "comm/communicator.h"
#include "trainer/step/step_result.h"

namespace lockstep {

class Pace {
 public:
  Pace(LengthUnit unit, const Communicator& ranks)
      : unit_(std::move(unit)),
        device_(ranks.device()),
        sharers_(ranks.backend() == "shm" ? ranks.size() : 1) {}

  void Add(const StepResult& result);

  // Returns the throughput, the memory, and the mean seconds of each part of a step. There must
  // have been a step since the last call.
  Json Take();

  const LengthUnit& unit() const { return unit_; }

 private:
  struct Totals {
    int64_t steps = 0;
    int64_t examples = 0;
    int64_t length = 0;
    Timings timings;
    Stopwatch stopwatch;
  };

  LengthUnit unit_;
  at::Device device_;
  int sharers_;
  Totals totals_;
};

struct TimedPart {
  const char* name;
  double Timings::* seconds;
};

inline constexpr TimedPart kTimedParts[] = {{"load", &Timings::load},
                                            {"forward", &Timings::forward},
                                            {"backward", &Timings::backward},
                                            {"reduce", &Timings::reduce},
                                            {"update", &Timings::update}};

}  // namespace lockstep
