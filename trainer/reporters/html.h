#pragma once

#include <absl/strings/str_replace.h>

#include <string>
#include <string_view>

#include "base/text/text.h"

namespace lockstep {

// Returns HTML that shows the text as it is.
inline std::string Escaped(std::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}});
}

}  // namespace lockstep
