// A user's program that judges outputs. It reads a line of JSON for each, and answers with a line
// that holds a number.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>

#include "base/shell.h"
#include "models/rewards/custom_reward.h"

namespace lockstep {

class RewardProgram {
 public:
  // An answer may take `timeout` seconds.
  RewardProgram(std::string command, int timeout)
      : command_(std::move(command)), timeout_(timeout) {}
  RewardProgram(const RewardProgram&) = delete;
  RewardProgram& operator=(const RewardProgram&) = delete;
  ~RewardProgram() { Stop(); }

  // Starts the program unless it runs. After an error, the program has been stopped.
  absl::StatusOr<double> Ask(const RewardInput& input);

  // Ends the program, and fails if it has printed more than its answers. Call it before a fork.
  absl::Status Finish();

 private:
  // Sends the request, and returns what the program has printed once that holds a whole line.
  absl::StatusOr<std::string> Exchange(std::string_view request);
  // Fails if the program prints anything within so many seconds.
  absl::Status CheckSilence(double seconds) const;
  // Closes the program's input, gives it a moment, and kills what is left of it. Returns its status
  // if it has ended by itself.
  std::optional<int> Stop();

  const std::string command_;
  const int timeout_;
  std::optional<CommandGroup> group_;
  std::optional<Shell> shell_;
  bool has_noted_wait_ = false;
};

}  // namespace lockstep
