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
#include <csignal>

#include "base/json.h"
#include "base/progress.h"
#include "base/status.h"
#include "base/stopwatch.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

constexpr size_t kMaxAnswerBytes = 4096;
constexpr double kSecondsToEnd = 2;

absl::StatusOr<double> ParseAnswer(std::string_view printed) {
  const std::pair<std::string_view, std::string_view> lines =
      absl::StrSplit(printed, absl::MaxSplits('\n', 1));
  constexpr std::string_view kAdvice = "; print one number for each line, and all else to stderr";
  double value = 0;
  if (!absl::SimpleAtod(lines.first, &value) || !std::isfinite(value))
    return BadInput("it answered ", Quoted(lines.first), ", which is no finite number", kAdvice);
  if (lines.second.empty()) return value;
  return BadInput("it printed ", Quoted(lines.second), " after its answer", kAdvice);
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
  if (!shell_) {
    // Python would otherwise keep its answers until it has several thousand.
    ASSIGN_OR_RETURN(shell_, StartCommand("export PYTHONUNBUFFERED=1\n" + command_));
    fcntl(shell_->input.get(), F_SETFL, O_NONBLOCK);
  }
  const Shell& shell = *shell_;
  std::string printed;
  for (const Stopwatch waited; !request.empty() || !absl::StrContains(printed, '\n');) {
    if (printed.size() > kMaxAnswerBytes) break;
    if (waited.Seconds() > timeout_) {
      return absl::DeadlineExceededError(absl::StrCat(
          "it has not answered within --timeout=", timeout_,
          " seconds; it must read a line, print a line and flush, before it reads the next"));
    }
    // The watchdog would end the job without a checkpoint.
    NoteProgress();
    std::array<pollfd, 2> pipes = {
        {{.fd = shell.output.get(), .events = POLLIN},
         {.fd = request.empty() ? -1 : shell.input.get(), .events = POLLOUT}}};
    if (poll(pipes.data(), pipes.size(), /*timeout=*/100) <= 0) continue;
    if (pipes[1].revents != 0)
      request.remove_prefix(std::max(write(pipes[1].fd, request.data(), request.size()), 0L));
    if (pipes[0].revents == 0) continue;
    std::array<char, kMaxAnswerBytes> buffer{};
    const int64_t count = TEMP_FAILURE_RETRY(read(pipes[0].fd, buffer.data(), buffer.size()));
    if (count <= 0) {
      const std::optional<int> status = Stop();
      return BadInput("it ", status ? DescribeExit(*status) : "closed its output",
                      " before it had answered with a whole line");
    }
    printed.append(buffer.data(), count);
  }
  return printed;
}

std::optional<int> RewardProgram::Stop() {
  if (!shell_) return std::nullopt;
  Shell shell = *std::exchange(shell_, std::nullopt);
  shell.input = Descriptor();
  int status = 0;
  for (const Stopwatch waited; waited.Seconds() < kSecondsToEnd; usleep(2000)) {
    NoteProgress();
    if (waitpid(shell.process, &status, WNOHANG) != 0) return status;
  }
  kill(shell.process, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(shell.process, &status, 0));
  return std::nullopt;
}

}  // namespace lockstep
