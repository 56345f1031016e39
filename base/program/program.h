// What every main shares.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

using Arguments = std::vector<std::string>;

// Says what becomes of arguments that are not flags.
enum class Operands {
  kRefused,  // `body` gets all arguments.
  kTaken,    // `body` gets the operands.
};

// It runs for --help, after the other flags have been set, and returns the flags that do nothing
// beside those. It may give flags the values that they would then have.
using FitHelp = absl::StatusOr<std::set<std::string>> (*)();

// Sets up logging, moves to the folder where the user typed `bazel run`, answers --help and
// --version, and sets the flags. Then runs `body`, prints its error if any, and returns the exit
// code.
int RunProgram(int argc, char** argv, std::string_view usage,
               absl::FunctionRef<absl::Status(const Arguments&)> body,
               Operands operands = Operands::kRefused, FitHelp fit_help = nullptr);

// Runs `body`, and turns LibTorch's exceptions into errors. Each process and each thread does so
// once, at its top.
absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body);

}  // namespace lockstep
