// Helpers for absl::Status, which carries every error that the world can cause.
#pragma once

#include <absl/status/status.h>
#include <absl/status/statusor.h>
#include <absl/strings/str_cat.h>

#include <string_view>
#include <utility>

#define RETURN_IF_ERROR(expression)                                           \
  do {                                                                        \
    if (absl::Status lockstep_status = (expression); !lockstep_status.ok()) { \
      return lockstep_status;                                                 \
    }                                                                         \
  } while (false)

#define ASSIGN_OR_RETURN(target, expression) \
  LOCKSTEP_ASSIGN_OR_RETURN(LOCKSTEP_JOIN(lockstep_result_, __LINE__), target, expression)

#define LOCKSTEP_JOIN_TOKENS(a, b) a##b
#define LOCKSTEP_JOIN(a, b) LOCKSTEP_JOIN_TOKENS(a, b)
// NOLINTBEGIN(bugprone-macro-parentheses): `result` and `target` are declarations.
#define LOCKSTEP_ASSIGN_OR_RETURN(result, target, expression) \
  auto result = (expression);                                 \
  if (!result.ok()) return std::move(result).status();        \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

namespace lockstep {

// Returns an error in what the user gave. The pieces are joined as its message.
template <typename... Pieces>
absl::Status BadInput(const Pieces&... pieces) {
  return absl::InvalidArgumentError(absl::StrCat(pieces...));
}

// Puts "where: " before the message of an error, unless `where` is empty.
inline absl::Status At(std::string_view where, const absl::Status& status) {
  if (status.ok() || where.empty()) return status;
  return {status.code(), absl::StrCat(where, ": ", status.message())};
}

template <typename T>
absl::StatusOr<T> At(std::string_view where, absl::StatusOr<T> result) {
  if (result.ok()) return result;
  return At(where, result.status());
}

}  // namespace lockstep
