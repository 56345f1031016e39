// Finds the texts in which Whisper repeats a phrase without end.
#pragma once

#include <string_view>

namespace lockstep {

// Says whether zlib packs the text to under 1/2.4 of its size (Radford et al. 2022, section 4.5).
// Each character counts as one byte, since UTF-8 alone makes plain Hindi or Georgian pack so well.
bool Loops(std::string_view text);

}  // namespace lockstep
