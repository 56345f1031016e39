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

  // Closes the program's input, and kills it unless it soon ends. Returns its status if it ended
  // by itself. Call it before a fork.
  std::optional<int> Stop();

 private:
  // Sends the request, and returns what the program has printed once that holds a whole line.
  absl::StatusOr<std::string> Exchange(std::string_view request);

  const std::string command_;
  const int timeout_;
  std::optional<Shell> shell_;
};

}  // namespace lockstep
