// Words with their times, and long recordings in overlapping windows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "data/audio/audio.h"
#include "data/tokenizers/tokenizer.h"
#include "models/search/ctc_search.h"

namespace lockstep {

// In seconds.
struct TimedWord {
  std::string word;
  double start;
  double end;
  bool joined = false;  // No space comes before it.

  bool operator==(const TimedWord&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimedWord, word, start, end, joined)

// From the first frame of a word's first token to the last of its last. In a script without spaces,
// each token is a word.
std::vector<TimedWord> TimeWords(const Tokenizer& tokenizer, std::span<const int> tokens,
                                 std::span<const FrameSpan> spans, double frame_seconds);

// The fewest windows of equal length, at most `seconds`, of which a fifth overlaps the next.
std::vector<AudioClip> CutIntoWindows(const AudioClip& recording, double seconds);

// Goes over from `words` to those of the next window, in the pause within their overlap that is
// longest and nearest to its middle. All times count from the start of the recording.
void Stitch(std::vector<TimedWord>& words, std::span<const TimedWord> next, double overlap_start,
            double overlap_end);

}  // namespace lockstep
