#include "eval/metrics/custom_metric.h"

#include <absl/base/no_destructor.h>
#include <glog/logging.h>

#include <map>

namespace lockstep {
namespace {

std::map<std::string, CustomMetric>& Metrics() {
  static absl::NoDestructor<std::map<std::string, CustomMetric>> metrics;
  return *metrics;
}

}  // namespace

bool RegisterMetric(CustomMetric metric) {
  const std::string name = metric.name;
  for (const char* key : {"step", "epoch", "split", "loss", "examples", "best", "timings",
                          "intervals", "decoding", "normalize_text", "rouge_settings", "wer", "cer",
                          "rouge1", "rouge2", "rougeL", "rougeLsum"})
    CHECK(name != key) << name << " is a key of Lockstep's own";
  CHECK(metric.tally) << name << " has no tally";
  CHECK(Metrics().emplace(name, std::move(metric)).second) << name << " is registered twice";
  return true;
}

const CustomMetric* FindCustomMetric(const std::string& name) {
  const auto found = Metrics().find(name);
  return found == Metrics().end() ? nullptr : &found->second;
}

}  // namespace lockstep
