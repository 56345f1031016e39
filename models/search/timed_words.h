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

// Its times are in seconds.
struct TimedWord {
  std::string word;
  double start;
  double end;
  bool joined = false;    // No space comes before it.
  double confidence = 1;  // It is the geometric mean of the probabilities of its tokens.

  bool operator==(const TimedWord&) const = default;
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimedWord, word, start, end, joined, confidence)

// A word lasts from the first frame of its first token to the last frame of its last. In a script
// without spaces, each token is a word.
std::vector<TimedWord> TimeWords(const Tokenizer& tokenizer, std::span<const int> tokens,
                                 std::span<const FrameSpan> spans,
                                 std::span<const float> log_probabilities, double frame_seconds);

// Returns the words with their times moved by so many seconds.
std::vector<TimedWord> Delayed(std::vector<TimedWord> words, double seconds);

// Shortens each word that lasts longer than any is spoken, because it has taken in music or noise.
// The first word keeps its end, as does one that starts a sentence. Any other keeps its start.
void ShortenStretched(std::span<TimedWord> words);

bool EndsASentence(std::string_view word);

std::string TextOf(std::span<const TimedWord> words);

// Returns the frames of each token on the path through `scores` [token, frame] that has the highest
// sum, by dynamic time warping. The path covers all frames, and neighbouring tokens may share one.
std::vector<FrameSpan> WarpTokens(std::span<const float> scores, int64_t frames);

// Returns the fewest windows of equal length that are at most `seconds` long. A fifth of each
// window overlaps the next.
std::vector<AudioClip> CutIntoWindows(const AudioClip& recording, double seconds);

// Returns the seconds from the start of a recording to that of one of its windows.
inline double StartOf(const AudioClip& window, const AudioClip& recording) {
  return (window.start - recording.start) / (recording.sample_rate * recording.speed);
}

// Replaces the end of `words` with the words of the next window. It changes over at the pause in
// their overlap that is longest and nearest to the middle. All times count from the start of the
// recording.
void Stitch(std::vector<TimedWord>& words, std::span<const TimedWord> next, double overlap_start,
            double overlap_end);

}  // namespace lockstep
