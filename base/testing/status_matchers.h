// Test helpers for absl::Status.
#pragma once

#include <absl/status/statusor.h>
#include <glog/logging.h>
#include <gmock/gmock.h>

#include <string>

namespace lockstep {

inline absl::Status StatusOf(const absl::Status& status) { return status; }

template <typename T>
absl::Status StatusOf(const absl::StatusOr<T>& result) {
  return result.status();
}

MATCHER(IsOk, "is OK") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).ok();
}

MATCHER_P(FailsWith, text, std::string("fails with a message that holds '") + text + "'") {
  *result_listener << StatusOf(arg);
  return StatusOf(arg).message().find(text) != std::string::npos;
}

// For a test's set-up: ends the test binary on an error.
inline void Must(const absl::Status& status) { CHECK(status.ok()) << status; }

template <typename T>
T Must(absl::StatusOr<T> result) {
  Must(result.status());
  return *std::move(result);
}

}  // namespace lockstep
