#include "trainer/step/interval.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>
#include <absl/time/time.h>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

absl::StatusOr<double> ParseSeconds(std::string_view text) {
  absl::Duration duration;
  if (absl::ParseDuration(text, &duration) && duration > absl::ZeroDuration())
    return absl::ToDoubleSeconds(duration);
  return BadInput("expected a time such as 90s, 30m or 3h50m, not ", Quoted(text));
}

absl::StatusOr<Interval> Interval::Parse(std::string_view text) {
  Interval interval;
  for (std::string_view part : absl::StrSplit(text, ',')) {
    if (const auto seconds = ParseSeconds(part); seconds.ok() && interval.seconds == 0) {
      interval.seconds = *seconds;
      continue;
    }
    const bool in_epochs =
        absl::ConsumeSuffix(&part, "epoch") || absl::ConsumeSuffix(&part, "epochs");
    int64_t& count = in_epochs ? interval.epochs : interval.steps;
    if (count > 0 || !absl::SimpleAtoi(part, &count) || count <= 0) {
      return BadInput(
          "expected steps, epochs or a time, each at most once, such as 500, 1epoch or "
          "1epoch,30m, not ",
          Quoted(text));
    }
  }
  return interval;
}

bool Interval::IsDue(const Position& position) const {
  return (steps > 0 && position.step % steps == 0) ||
         (epochs > 0 && position.ends_epoch && position.epoch % epochs == 0);
}

}  // namespace lockstep
