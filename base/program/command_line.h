// Strict flag parsing on top of gflags, which by itself ignores unknown names in a flagfile.
#pragma once

#include <absl/status/statusor.h>
#include <absl/strings/strip.h>

#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/setting.h"

namespace lockstep {

// Sets flags in order, so later ones win: `--name=value`, `--name value`, `--name` and `--noname`
// for booleans, and `--flagfile=path`. base/program/flagfile.h describes a flagfile, which may
// include others 8 deep. A leading "~/" in a value is the home folder. Other arguments are added to
// `operands`, or refused without it.
absl::Status SetFlags(const std::vector<std::string>& arguments,
                      std::vector<std::string>* operands = nullptr);

// Returns each value that SetFlags has given the flag, in order. It serves flags that may be
// repeated.
std::vector<std::string> AllValuesOf(const std::string& name);

// Returns the program's own flags with their present values, as a flagfile.
std::string FlagsAsFlagfile();

// Returns the name of the flag on a line of such a flagfile.
inline std::string_view FlagOfLine(std::string_view line) {
  return absl::StripPrefix(line.substr(0, line.find('=')), "--");
}

// Returns the values of the program's flags that are not at their defaults, by name.
std::map<std::string, std::string> ChangedFlags();

// Returns the program's flags with their meanings and present values, under their headings.
std::string FlagsHelp(const std::set<std::string>& left_out = {});

// Gives each setting a flag, unless an earlier setting has its name. Call it before SetFlags.
void DeclareFlags(const SettingGroups& groups);

// Returns the values of the settings' flags that are not at their defaults, by name.
Json FlagValues(const SettingGroups& groups);

// Checks those values, and puts them into the settings' fields.
inline absl::Status ReadFlags(const SettingGroups& groups) {
  return SetFromFlags(groups, FlagValues(groups));
}

bool HasFlag(std::string_view flag);

// Returns a flag's present value.
std::string FlagText(const std::string& flag);

// Gives flags these values, by name, unless SetFlags has set them.
void SetUnlessGiven(const Json& values);

// Says whether the flag was declared with this rule. A flag from gflags' macros has no rules.
bool HasRule(std::string_view flag, Setting::Rule rule);

}  // namespace lockstep
