#include "models/search/timed_words.h"

#include "base/text/text.h"
#include "data/tokenizers/text_rules.h"

namespace lockstep {
namespace {

double ChooseCut(std::vector<TimedWord> both, double overlap_start, double overlap_end) {
  std::ranges::sort(both, {}, &TimedWord::start);
  both.push_back({"", overlap_end, overlap_end});
  double cut = (overlap_start + overlap_end) / 2;
  double best_merit = 0;
  double silent_from = overlap_start;
  for (const TimedWord& word : both) {
    const double silent_to = std::min(word.start, overlap_end);
    const double middle = (silent_from + silent_to) / 2;
    // Near its edge, a window lacks context.
    const double margin = std::min(middle - overlap_start, overlap_end - middle);
    if (silent_to > silent_from && (silent_to - silent_from) * margin > best_merit) {
      best_merit = (silent_to - silent_from) * margin;
      cut = middle;
    }
    silent_from = std::max(silent_from, word.end);
  }
  return cut;
}

}  // namespace

std::vector<TimedWord> TimeWords(const Tokenizer& tokenizer, std::span<const int> tokens,
                                 std::span<const FrameSpan> spans, double frame_seconds) {
  std::vector<TimedWord> words;
  bool after_space = true;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const std::string spelling = tokenizer.Spelling(tokens[i]);
    const std::string letters = SingleSpaced(spelling);
    const bool stands_alone = IsWrittenWithoutSpaces(letters);
    after_space = after_space || spelling.starts_with(' ');
    if (letters.empty()) continue;
    if (after_space || stands_alone || IsWrittenWithoutSpaces(words.back().word))
      words.push_back({.start = spans[i].begin * frame_seconds, .joined = !after_space});
    words.back().word += letters;
    words.back().end = spans[i].end * frame_seconds;
    after_space = spelling.ends_with(' ');
  }
  return words;
}

std::vector<AudioClip> CutIntoWindows(const AudioClip& recording, double seconds) {
  const int64_t longest = std::llround(seconds * recording.sample_rate);
  if (recording.samples <= longest) return {recording};
  const int64_t overlap = longest / 5;
  const int64_t covered = recording.samples - overlap;
  const int64_t count = (covered - 1) / (longest - overlap) + 1;
  std::vector<AudioClip> windows(count, recording);
  for (int64_t i = 0; i < count; ++i) {
    windows[i].start += covered * i / count;
    windows[i].samples = covered * (i + 1) / count - covered * i / count + overlap;
  }
  return windows;
}

void Stitch(std::vector<TimedWord>& words, std::span<const TimedWord> next, double overlap_start,
            double overlap_end) {
  std::vector<TimedWord> both(next.begin(), next.end());
  for (auto word = words.rbegin(); word != words.rend() && word->end > overlap_start; ++word)
    both.push_back(*word);
  const double cut = ChooseCut(std::move(both), overlap_start, overlap_end);
  const auto is_later = [&](const TimedWord& word) { return (word.start + word.end) / 2 >= cut; };
  while (!words.empty() && is_later(words.back())) words.pop_back();
  std::ranges::copy_if(next, std::back_inserter(words), is_later);
}

}  // namespace lockstep
