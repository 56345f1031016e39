#include "trainer/reporters.h"

#include <absl/strings/str_join.h>
#include <fcntl.h>

#include <chrono>

#include "base/file.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

class Stopwatch {
 public:
  double Seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

std::string MinutesAndSeconds(double seconds) {
  const int64_t whole = std::llround(seconds);
  return absl::StrFormat("%d:%02d", whole / 60, whole % 60);
}

class ConsoleReporter final : public Reporter {
 public:
  ConsoleReporter(const Dataset& train, std::ostream& out) : train_(train), out_(out) {}

  absl::Status OnStep(const StepResult& result) override {
    constexpr double kSecondsBetweenLines = 10;
    if (result.skipped) {
      const auto name = [&](std::string* text, int64_t example) {
        *text += Quoted(train_.id(example));
      };
      Print(result.position, absl::StrCat("skipped: the gradient is not finite or too large",
                                          result.suspects.empty() ? "" : " among ",
                                          absl::StrJoin(result.suspects, ", ", name)));
      return absl::OkStatus();
    }
    const double seconds = stopwatch_.Seconds();
    if (seconds < next_line_seconds_) return absl::OkStatus();
    next_line_seconds_ = seconds + kSecondsBetweenLines;
    const double done = result.position.done;
    Print(result.position,
          absl::StrFormat(
              "train loss %.3f%s  rate %.2e  norm %.2f%s", result.losses.Total(),
              result.losses.Parts(), result.learning_rate, result.gradient_norm,
              done > 0 ? "  " + MinutesAndSeconds(seconds * (1 - done) / done) + " left" : ""));
    return absl::OkStatus();
  }

  absl::Status OnEvaluation(const Position& position, const Evaluation& evaluation,
                            bool is_best) override {
    Print(position, absl::StrCat("dev   ", evaluation.Summary(), is_best ? "  best" : ""));
    return absl::OkStatus();
  }

 private:
  void Print(const Position& position, std::string_view text) {
    out_ << absl::StrFormat("%6s  epoch %-3d step %-6d %s\n",
                            MinutesAndSeconds(stopwatch_.Seconds()), position.epoch, position.step,
                            text)
         << std::flush;
  }

  const Dataset& train_;
  std::ostream& out_;
  Stopwatch stopwatch_;
  double next_line_seconds_ = 0;
};

class MetricsReporter final : public Reporter {
 public:
  MetricsReporter(std::filesystem::path path, Descriptor file, int64_t log_every)
      : path_(std::move(path)), file_(std::move(file)), log_every_(log_every) {}

  absl::Status OnStep(const StepResult& result) override {
    if (result.position.step % log_every_ != 0 && !result.position.ends_run && !result.skipped) {
      return absl::OkStatus();
    }
    Json fields = result.losses.ToJson();
    fields.update({{"examples", result.examples},
                   {"learning_rate", result.learning_rate},
                   {"grad_norm", result.gradient_norm},
                   {"skipped", result.skipped}});
    return Write(result.position, "train", fields);
  }

  absl::Status OnEvaluation(const Position& position, const Evaluation& evaluation,
                            bool is_best) override {
    Json fields = evaluation.ToJson();
    fields["best"] = is_best;
    return Write(position, "dev", fields);
  }

 private:
  absl::Status Write(const Position& position, std::string_view split, const Json& fields) {
    Json record = {{"step", position.step}, {"epoch", position.epoch}, {"split", split}};
    record.update(fields);
    record["seconds"] = stopwatch_.Seconds();
    return WriteAll(file_, path_, JsonLine(record));
  }

  std::filesystem::path path_;
  Descriptor file_;
  int64_t log_every_;
  Stopwatch stopwatch_;
};

}  // namespace

std::unique_ptr<Reporter> MakeConsoleReporter(const Dataset& train, std::ostream& out) {
  return std::make_unique<ConsoleReporter>(train, out);
}

absl::StatusOr<std::unique_ptr<Reporter>> MakeMetricsReporter(const std::filesystem::path& path,
                                                              int64_t log_every) {
  ASSIGN_OR_RETURN(Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  return std::make_unique<MetricsReporter>(path, std::move(file), log_every);
}

}  // namespace lockstep
