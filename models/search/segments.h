// A transcript's words and segments, as `predict` shows them.
#pragma once

#include "data/tokenizers/text_rules.h"
#include "models/search/timed_words.h"

namespace lockstep {

// Returns an object with the lists "words" and "segments", whose texts have been through `rules`. A
// segment is a sentence or a part of one that is short enough for a subtitle.
Json DescribeWords(std::span<const TimedWord> words, const TextRules& rules);

}  // namespace lockstep
