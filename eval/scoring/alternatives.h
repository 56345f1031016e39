// sclite's alternatives in a reference: "that is { okay / ok / @ } by me", where @ is no word.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <string>
#include <string_view>

namespace lockstep {

bool HasAlternatives(std::string_view reference);

// Returns the reading of `reference` that has the fewest word errors against `hypothesis`. Each
// stretch of the reference goes through `normalize`, as the hypothesis has.
absl::StatusOr<std::string> ClosestReading(
    std::string_view reference, std::string_view hypothesis,
    absl::FunctionRef<std::string(std::string_view)> normalize);

}  // namespace lockstep
