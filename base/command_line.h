// Strict flag parsing on top of gflags, which by itself ignores unknown names in a flagfile.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Sets flags in order, so later ones win: `--name=value`, `--name value`, `--name` and `--noname`
// for booleans, and `--flagfile=path`. A flagfile has a flag or a # comment on each line, and may
// include others 8 deep. Other arguments are added to `operands`, or refused without it.
absl::Status SetFlags(const std::vector<std::string>& arguments,
                      std::vector<std::string>* operands = nullptr);

// The program's own flags with their present values, as a flagfile.
std::string FlagsAsFlagfile();

// The program's own flags with their meanings and defaults.
std::string FlagsHelp();

}  // namespace lockstep
