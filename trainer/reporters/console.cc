#include "trainer/reporters/console.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <iostream>
#include <ranges>

#include "base/text/text.h"
#include "trainer/stop_signals.h"

namespace lockstep {
namespace {

std::string Duration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
  return absl::StrFormat("%d:%02d:%02d", whole / 3600, whole / 60 % 60, whole % 60);
}

// 0 unless standard output is a terminal that can move its cursor.
int TerminalColumns() {
  const char* kind = std::getenv("TERM");
  winsize size{};
  if (kind == nullptr || std::string_view(kind) == "dumb" ||
      ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
    return 0;
  return size.ws_col > 0 ? size.ws_col : 80;
}

// Breaks at the double spaces between fields, so that the terminal itself never has to.
std::vector<std::string> Wrap(std::span<const std::string> rows, size_t columns) {
  std::vector<std::string> lines;
  for (const std::string& row : rows) {
    lines.emplace_back();
    for (const std::string_view field : absl::StrSplit(row, "  ", absl::SkipEmpty())) {
      if (!lines.back().empty() && lines.back().size() + 2 + field.size() >= columns)
        lines.emplace_back();
      absl::StrAppend(&lines.back(), lines.back().empty() ? "" : "  ",
                      field.substr(0, columns - 1));
    }
  }
  return lines;
}

class ConsoleReporter final : public Reporter {
 public:
  ConsoleReporter(Pace pace, int64_t warmup_steps)
      : pace_(std::move(pace)), warmup_steps_(warmup_steps) {}

  absl::Status OnStep(const StepResult& result) override {
    const Position& position = result.position;
    pace_.Add(result);
    if (!first_) first_ = {position.done, stopwatch_.Seconds()};
    // The first step does not show the run's length.
    if (position.step > 1 && !std::exchange(has_seen_length_, true)) WarnOfShortRun(position);
    // A scale of 1 or less explains no overflow.
    if (result.lowers_loss_scale && result.loss_scale > 1) {
      Print(position, absl::StrFormat("skipped: fp16 overflowed, so the loss scale drops to %g",
                                      result.loss_scale / 2));
    } else if (result.skipped) {
      Print(position, "skipped: the gradient is not finite or too large among " +
                          QuotedList(result.suspects));
    }
    const int columns = TerminalColumns();
    const bool begins_slice = position.slices > 1 && position.step_in_slice == 1;
    if (stopwatch_.Seconds() < next_seconds_ && !position.ends_run && !begins_slice)
      return absl::OkStatus();
    next_seconds_ = stopwatch_.Seconds() + (columns > 0 ? 0.5 : 10);
    std::vector<std::string> rows = Rows(result);
    if (columns == 0) {
      Print(position, absl::StrJoin(rows, "  |  "));
    } else {
      rows[0] = absl::StrCat(Bar(position), "  ", Where(position), "  ", rows[0]);
      Draw("", Wrap(rows, columns));
    }
    return absl::OkStatus();
  }

  absl::Status OnEvaluation(const DevResult& result) override {
    constexpr size_t kMostDriftedWords = 3;
    Print(result.position, absl::StrCat("dev ", result.summary.text, result.is_best ? "  best" : "",
                                        result.lowers_rate ? "  plateau: the rate drops" : ""));
    for (const DriftedWord& word : std::views::take(result.drift, kMostDriftedWords))
      Print(result.position, "drift: " + word.Describe());
    return absl::OkStatus();
  }

  absl::Status OnAverage(const Evaluation& evaluation) override {
    Draw(absl::StrCat(Duration(stopwatch_.Seconds()), "  average/  dev ", evaluation.Summary(),
                      "\n"),
         {});
    return absl::OkStatus();
  }

  absl::Status BeforeCheckpoint() override { return absl::OkStatus(); }

 private:
  struct Mark {
    double done;
    double seconds;
  };

  void WarnOfShortRun(const Position& position) {
    const auto warning =
        ShortRunWarning(std::round((position.step - 1) / position.done), warmup_steps_);
    if (warning) Print(position, "warning: " + *warning);
  }

  static std::string Bar(const Position& position) {
    constexpr int kCells = 24;
    const double done = position.ends_run ? 1 : position.done;
    const int full = static_cast<int>(done * kCells);
    return absl::StrFormat("[%s%s] %.0f%%", std::string(full, '#'), std::string(kCells - full, '.'),
                           100 * done);
  }

  std::string Where(const Position& position) const {
    if (position.step == 0) return Duration(stopwatch_.Seconds()) + "  at the start";
    return absl::StrCat(
        Duration(stopwatch_.Seconds()), "  epoch ", position.epoch,
        position.slices > 1 ? absl::StrCat("  slice ", position.slice, "/", position.slices) : "",
        "  step ", position.step);
  }

  std::string TimeLeft(const Position& position) const {
    if (position.ends_run) return "0:00";
    if (position.done <= first_->done) return "?";
    return Duration((stopwatch_.Seconds() - first_->seconds) * (1 - position.done) /
                    (position.done - first_->done));
  }

  std::vector<std::string> Rows(const StepResult& result) {
    const Json pace = pace_.Take();
    const std::string& unit = pace_.unit().name;
    std::string speed = absl::StrFormat(
        "%.1f examples/s  %.0f %s/s  %s MB", pace["examples_per_second"].get<double>(),
        pace[unit + "_per_second"].get<double>(), absl::StrReplaceAll(unit, {{"_", " "}}),
        pace["memory_mb"].dump());
    if (pace.contains("gpu_memory_mb"))
      absl::StrAppend(&speed, "  GPU ", pace["gpu_memory_mb"].dump(), " MB");
    std::string seconds = "seconds a step:";
    for (const TimedPart& part : kTimedParts)
      absl::StrAppendFormat(&seconds, "  %s %.3f", part.name, pace[part.name].get<double>());
    return {TimeLeft(result.position) + " left",
            absl::StrFormat(
                "loss %.3f%s  rate %.2e  norm %.2f%s", result.losses.Total(), result.losses.Parts(),
                result.learning_rate, result.gradient_norm,
                result.loss_scale > 0 ? absl::StrFormat("  scale %g", result.loss_scale) : ""),
            absl::StrFormat("epoch's loss %.3f%s", result.epoch_losses.Total(),
                            result.epoch_losses.Parts()),
            speed, seconds};
  }

  void Print(const Position& position, std::string_view text) {
    Draw(absl::StrCat(Where(position), "  ", text, "\n"), bar_);
  }

  // Puts `text` where the bar was, and the new bar below it.
  void Draw(std::string text, std::vector<std::string> bar) {
    // After a signal's message the cursor is no longer just below the bar.
    if (StopSignals::Received()) bar_ = bar = {};
    if (!bar_.empty()) text = absl::StrCat("\x1b[", bar_.size(), "F\x1b[J", text);
    bar_ = std::move(bar);
    for (const std::string& line : bar_) absl::StrAppend(&text, line, "\n");
    std::cout << text << std::flush;
  }

  Pace pace_;
  const int64_t warmup_steps_;
  Stopwatch stopwatch_;
  std::optional<Mark> first_;  // At the end of this start's first step.
  double next_seconds_ = 0;
  bool has_seen_length_ = false;
  std::vector<std::string> bar_;  // The lines that are on the screen.
};

}  // namespace

std::optional<std::string> ShortRunWarning(double steps, int64_t warmup_steps) {
  if (steps >= static_cast<double>(warmup_steps)) return std::nullopt;
  return absl::StrCat(
      "the run has about ", steps, " steps, and ends within its --warmup_steps of ", warmup_steps,
      ", so it never reaches its --learning_rate. A new run can have a shorter warm-up. ",
      kHowToGetMoreSteps);
}

std::unique_ptr<Reporter> MakeConsoleReporter(Pace pace, int64_t warmup_steps) {
  return std::make_unique<ConsoleReporter>(std::move(pace), warmup_steps);
}

}  // namespace lockstep
