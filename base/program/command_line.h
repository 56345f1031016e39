// Strict flag parsing on top of gflags, which by itself ignores unknown names in a flagfile.
#pragma once

#include <absl/status/statusor.h>

#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Sets flags in order, so later ones win: `--name=value`, `--name value`, `--name` and `--noname`
// for booleans, and `--flagfile=path`. base/program/flagfile.h describes a flagfile, which may
// include others 8 deep. A leading "~/" in a value is the home folder. Other arguments are added to
// `operands`, or refused without it.
absl::Status SetFlags(const std::vector<std::string>& arguments,
                      std::vector<std::string>* operands = nullptr);

// Each value that SetFlags has given the flag, in order, for a flag that may be repeated.
std::vector<std::string> AllValuesOf(const std::string& name);

// The program's own flags with their present values, as a flagfile.
std::string FlagsAsFlagfile();

// The values of those that are not at their defaults, by name.
std::map<std::string, std::string> ChangedFlags();

// The program's own flags with their meanings and defaults, in their groups.
std::string FlagsHelp();

// A heading in the help, for the flags that a file defines after it:
//
//   const lockstep::FlagGroup ranks_group("Ranks");
//
// Flags that suit only some models have a topic.
struct FlagGroup {
  explicit FlagGroup(std::string title, std::string topic = "",
                     const char* file = __builtin_FILE());
};

// For each topic with a flag that is not at its default, the name of such a flag.
std::map<std::string, std::string> ChangedTopics();

struct FlagRange {
  template <typename Number>
  FlagRange(const char* flag, Number value, double min, double max)
      : flag(flag), value(value), min(min), max(max) {}

  const char* flag;
  double value;
  double min;
  double max;
};

absl::Status CheckRanges(std::initializer_list<FlagRange> ranges);

}  // namespace lockstep
