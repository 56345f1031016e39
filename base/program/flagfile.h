// The lines of a flagfile, which mean what they would mean to a shell.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace lockstep {

// Returns the arguments on a line. Quotes, a comment and a closing backslash go, and a $VARIABLE
// that is set is replaced. Where a shell would not find flags alone, as in `--prefix=Don't stop`,
// the line is one flag whose value is plain text.
std::vector<std::string> FlagfileArguments(std::string_view line);

// Returns a line without its ending, from which FlagfileArguments gives back this value.
std::string FlagfileLine(std::string_view name, std::string_view value);

}  // namespace lockstep
