// The places at which a text may go on in a new line.
#pragma once

#include <set>
#include <string_view>

namespace lockstep {

// Returns the byte offsets within UTF-8 text before which Unicode allows a line break. So none
// comes before a combining mark or closing punctuation, and scripts without spaces have them too.
std::set<size_t> LineBreaks(std::string_view text);

}  // namespace lockstep
