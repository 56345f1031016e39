#include "trainer/reporters/pace.h"

#include <ATen/DeviceAccelerator.h>

#include "base/machine.h"

namespace lockstep {

void Pace::Add(const StepResult& result) {
  ++totals_.steps;
  totals_.examples += result.examples;
  totals_.length += result.length;
  for (const TimedPart& part : kTimedParts)
    totals_.timings.*part.seconds += result.timings.*part.seconds;
}

Json Pace::Take() {
  const Totals totals = std::exchange(totals_, {});
  const double seconds = totals.stopwatch.Seconds();
  Json json = {{"examples_per_second", totals.examples / seconds},
               {unit_.name + "_per_second", totals.length / unit_.length / seconds},
               {"memory_mb", ResidentBytes(sharers_) >> 20}};
  if (!device_.is_cpu())
    json["gpu_memory_mb"] =
        at::accelerator::getDeviceStats(device_.index()).reserved_bytes[0].current >> 20;
  for (const TimedPart& part : kTimedParts)
    json[part.name] = totals.timings.*part.seconds / totals.steps;
  return json;
}

}  // namespace lockstep
