#include "models/rewards/reward_program.h"

#include <absl/strings/match.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <iostream>

#include "base/json.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr size_t kMaxAnswerBytes = 4096;
constexpr double kSecondsToEnd = 2;
constexpr double kSecondsToNote = 10;
constexpr std::string_view kProtocol =
    "it must loop over stdin, where each line is JSON with source, references and output, and "
    "print a number before it reads the next";
constexpr std::string_view kAdvice = "; print one number for each line, and all else to stderr";

absl::Status NothingElse(std::string_view printed) {
  if (printed.empty()) return absl::OkStatus();
  return BadInput("it printed ", Quoted(printed), " after its answer", kAdvice);
}

// The result is empty at the end of the output.
std::string ReadSome(const Descriptor& pipe) {
  std::string bytes(kMaxAnswerBytes, 0);
  bytes.resize(std::max(TEMP_FAILURE_RETRY(read(pipe.get(), bytes.data(), bytes.size())), 0L));
  return bytes;
}

absl::StatusOr<double> ParseAnswer(std::string_view printed) {
  const std::pair<std::string_view, std::string_view> lines =
      absl::StrSplit(printed, absl::MaxSplits('\n', 1));
  double value = 0;
  if (!absl::SimpleAtod(lines.first, &value) || !std::isfinite(value))
    return BadInput("it answered ", Quoted(lines.first), ", which is no finite number", kAdvice);
  RETURN_IF_ERROR(NothingElse(lines.second));
  return value;
}

}  // namespace

absl::StatusOr<double> RewardProgram::Ask(const RewardInput& input) {
  const Json request = {
      {"source", input.source}, {"references", input.references}, {"output", input.output}};
  // In ASCII, the line is the same to a reader in any locale, and has no other line break.
  const absl::StatusOr<std::string> printed =
      Exchange(request.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n");
  absl::StatusOr<double> value = printed.ok() ? ParseAnswer(*printed) : printed.status();
  if (!value.ok()) Stop();
  return value;
}

absl::StatusOr<std::string> RewardProgram::Exchange(std::string_view request) {
  if (shell_) {
    RETURN_IF_ERROR(CheckSilence(0));
  } else {
    // Python would otherwise keep its answers until it has several thousand.
    ASSIGN_OR_RETURN(shell_, group_.emplace().Start("export PYTHONUNBUFFERED=1\n" + command_));
    fcntl(shell_->input.get(), F_SETFL, O_NONBLOCK);
  }
  const Shell& shell = *shell_;
  std::string printed;
  for (const Stopwatch waited; !request.empty() || !absl::StrContains(printed, '\n');) {
    if (printed.size() > kMaxAnswerBytes) break;
    if (waited.Seconds() > timeout_) {
      return absl::DeadlineExceededError(
          absl::StrCat("it has not answered within --timeout=", timeout_, " seconds; ", kProtocol));
    }
    if (waited.Seconds() > kSecondsToNote && !std::exchange(has_noted_wait_, true))
      std::cerr << absl::StrCat("note: still waiting for --rl_reward_command; ", kProtocol, "\n");
    // The watchdog would end the job without a checkpoint.
    NoteProgress();
    std::array<pollfd, 2> pipes = {
        {{.fd = shell.output.get(), .events = POLLIN},
         {.fd = request.empty() ? -1 : shell.input.get(), .events = POLLOUT}}};
    if (poll(pipes.data(), pipes.size(), /*timeout=*/100) <= 0) continue;
    if (pipes[1].revents != 0)
      request.remove_prefix(std::max(write(pipes[1].fd, request.data(), request.size()), 0L));
    if (pipes[0].revents == 0) continue;
    const std::string more = ReadSome(shell.output);
    if (more.empty()) {
      const std::optional<int> status = Stop();
      return BadInput("it ", status ? DescribeExit(*status) : "closed its output",
                      " before it had answered with a whole line",
                      status == 0 ? absl::StrCat("; ", kProtocol) : "");
    }
    printed += more;
  }
  return printed;
}

absl::Status RewardProgram::CheckSilence(double seconds) const {
  pollfd pipe{.fd = shell_.value().output.get(), .events = POLLIN};
  if (poll(&pipe, 1, static_cast<int>(1000 * seconds)) <= 0) return absl::OkStatus();
  return NothingElse(ReadSome(shell_.value().output));
}

absl::Status RewardProgram::Finish() {
  if (!shell_) return absl::OkStatus();
  shell_->input = Descriptor();
  const absl::Status status = CheckSilence(kSecondsToEnd);
  Stop();
  return status;
}

std::optional<int> RewardProgram::Stop() {
  if (!shell_) return std::nullopt;
  Shell shell = *std::exchange(shell_, std::nullopt);
  shell.input = Descriptor();
  int status = 0;
  bool has_ended = false;
  for (const Stopwatch waited; !has_ended && waited.Seconds() < kSecondsToEnd; usleep(2000)) {
    NoteProgress();
    has_ended = waitpid(shell.process, &status, WNOHANG) != 0;
  }
  group_.reset();
  if (has_ended) return status;
  TEMP_FAILURE_RETRY(waitpid(shell.process, &status, 0));
  return std::nullopt;
}

}  // namespace lockstep
