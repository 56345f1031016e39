// Parsing of a value that is one of a few names.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {

template <typename T>
absl::StatusOr<T> ParseChoice(std::string_view what, std::string_view value,
                              std::initializer_list<std::pair<std::string_view, T>> choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == value) return choice;
    absl::StrAppend(&names, names.empty() ? "" : ", ", name);
  }
  return BadInput(what, " is ", Quoted(value), "; choose one of ", names);
}

}  // namespace lockstep
