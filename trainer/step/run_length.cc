#include "trainer/step/run_length.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include "base/status.h"
#include "base/text/text.h"
#include "trainer/step/interval.h"

namespace lockstep {

bool RunLength::Covers(const RunLength& other) const {
  const auto covers = [](int64_t limit, int64_t earlier) {
    return limit == 0 || (earlier > 0 && limit >= earlier);
  };
  return covers(epochs, other.epochs) && covers(steps, other.steps);
}

std::string RunLength::Describe() const {
  std::vector<std::string> limits;
  if (epochs > 0) limits.push_back(absl::StrCat(epochs, epochs == 1 ? " epoch" : " epochs"));
  if (steps > 0) limits.push_back(absl::StrCat(steps, steps == 1 ? " step" : " steps"));
  return absl::StrJoin(limits, " or ");
}

absl::StatusOr<EarlierLengths> ParseEarlierLengths(std::string_view text) {
  EarlierLengths lengths;
  for (const std::string_view entry : absl::StrSplit(text, ',', absl::SkipEmpty())) {
    const std::pair<std::string_view, std::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits(':', 1));
    const auto limits = Interval::Parse(absl::StrReplaceAll(parts.second, {{"+", ","}}));
    int64_t step = 0;
    if (!absl::SimpleAtoi(parts.first, &step) || step <= 0 || !limits.ok() || limits->seconds > 0)
      return BadInput("expected a step and a length, as in 100:100 or 180:3epoch, not ",
                      Quoted(entry));
    lengths[step] = {limits->epochs, limits->steps};
  }
  return lengths;
}

std::string EarlierLengthsAsText(const EarlierLengths& lengths) {
  return absl::StrJoin(lengths, ",", [](std::string* out, const auto& entry) {
    const auto [epochs, steps] = entry.second;
    absl::StrAppend(out, entry.first, ":");
    if (steps > 0) absl::StrAppend(out, steps, epochs > 0 ? "+" : "");
    if (epochs > 0) absl::StrAppend(out, epochs, "epoch");
  });
}

}  // namespace lockstep
