// The grammar of Whisper's timestamps. A segment is a start time, text and an end time. A start
// time without text says that a segment runs on past the window.
#pragma once

#include "models/asr/whisper/special_tokens.h"

namespace lockstep {

// The tokens from `begin` to before `end`.
struct TokenRange {
  int begin;
  int end;

  bool operator==(const TokenRange&) const = default;
};

// Returns the tokens that cannot come next. `latest_start` is the last frame for the first time.
std::vector<TokenRange> BreakTheGrammar(std::span<const int> written, const SpecialTokens& tokens,
                                        int64_t latest_start);

// What a long recording keeps of one window.
struct KeptPart {
  Tokens text;
  int64_t frames;  // The next window starts so much later.
};

// Keeps the segments that surely end within the window, which has `frames` of audio. The last
// window of a recording cuts no segment. The result has at least a thirtieth of a whole window's
// frames, or all that there are.
KeptPart KeepWholeSegments(const Tokens& written, const SpecialTokens& tokens, int64_t frames,
                           bool is_last);

}  // namespace lockstep
