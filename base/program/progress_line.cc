#include "base/program/progress_line.h"

#include <absl/strings/str_format.h>
#include <absl/time/time.h>
#include <unistd.h>

#include <cmath>
#include <iostream>

namespace lockstep {
namespace {

constexpr std::string_view kClearLine = "\r\033[K";

}  // namespace

ProgressLine::~ProgressLine() {
  if (is_on_screen_) std::cerr << kClearLine;
}

void ProgressLine::Show(double share) {
  const double seconds = stopwatch_.Seconds();
  if (!is_on_ || seconds < next_seconds_ || share <= 0 || share >= 1) return;
  is_on_screen_ = isatty(STDERR_FILENO) != 0;
  next_seconds_ = seconds + (is_on_screen_ ? 1 : 30);
  const absl::Duration left = absl::Seconds(std::ceil(seconds * (1 - share) / share));
  std::cerr << absl::StrFormat("%s%d%% done, and about %s to go%s", is_on_screen_ ? kClearLine : "",
                               static_cast<int>(100 * share), absl::FormatDuration(left),
                               is_on_screen_ ? "" : "\n");
}

}  // namespace lockstep
