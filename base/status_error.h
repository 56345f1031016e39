#pragma once

#include <absl/status/status.h>

#include <stdexcept>
#include <string>

namespace lockstep {

// Carries an error through LibTorch's code, which has no other way to return one. CatchExceptions
// gives the status back.
struct StatusError : std::runtime_error {
  explicit StatusError(const absl::Status& status)
      : std::runtime_error(std::string(status.message())), code(status.code()) {}

  absl::StatusCode code;
};

// Task::Loss throws this if something outside the model has failed, such as a reward program. The
// run then saves its last whole step, and ends.
struct ResumableError : StatusError {
  using StatusError::StatusError;
};

inline void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw StatusError(status);
}

}  // namespace lockstep
