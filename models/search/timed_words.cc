#include "models/search/timed_words.h"

#include <absl/strings/str_cat.h>

#include <bit>

#include "base/portable_math.h"
#include "base/text/text.h"
#include "data/tokenizers/text_rules.h"

namespace lockstep {
namespace {

bool EndsWithinACharacter(std::string_view bytes) {
  for (size_t back = 1; back <= std::min<size_t>(bytes.size(), 3); ++back) {
    const size_t ones = std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - back]));
    if (ones != 1) return ones > back;
  }
  return false;
}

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
                                 std::span<const FrameSpan> spans,
                                 std::span<const float> log_probabilities, double frame_seconds) {
  std::vector<TimedWord> words;
  bool after_space = true;
  size_t first_of_word = 0;
  for (size_t first = 0, end = 0; first < tokens.size(); first = end) {
    // The bytes of a character may lie in up to four tokens.
    std::string bytes = tokenizer.Spelling(tokens[first]);
    for (end = first + 1; end < tokens.size() && EndsWithinACharacter(bytes); ++end)
      bytes += tokenizer.Spelling(tokens[end]);
    const std::string letters = SingleSpaced(AsValidUtf8(bytes));
    after_space = after_space || bytes.starts_with(' ');
    if (letters.empty()) continue;
    if (after_space || IsWrittenWithoutSpaces(letters) ||
        IsWrittenWithoutSpaces(words.back().word)) {
      words.push_back({.start = spans[first].begin * frame_seconds, .joined = !after_space});
      first_of_word = first;
    }
    const std::span<const float> own =
        log_probabilities.subspan(first_of_word, end - first_of_word);
    words.back().word += letters;
    words.back().end = spans[end - 1].end * frame_seconds;
    words.back().confidence =
        portable::Exp(std::accumulate(own.begin(), own.end(), 0.0) / own.size());
    after_space = bytes.ends_with(' ');
  }
  return words;
}

std::vector<TimedWord> Delayed(std::vector<TimedWord> words, double seconds) {
  for (TimedWord& word : words) {
    word.start += seconds;
    word.end += seconds;
  }
  return words;
}

void ShortenStretched(std::span<TimedWord> words) {
  constexpr double kLongestSeconds = 3;
  constexpr double kUsualSeconds = 0.6;
  for (bool starts_sentence = true; TimedWord& word : words) {
    const bool is_stretched = word.end - word.start > kLongestSeconds;
    if (is_stretched && starts_sentence) word.start = word.end - kUsualSeconds;
    if (is_stretched && !starts_sentence) word.end = word.start + kUsualSeconds;
    starts_sentence = EndsASentence(word.word);
  }
}

bool EndsASentence(std::string_view word) {
  return std::ranges::any_of(Characters(".?!…。？！؟।"),
                             [&](auto mark) { return word.ends_with(mark); });
}

std::string TextOf(std::span<const TimedWord> words) {
  std::string text;
  for (const TimedWord& word : words) absl::StrAppend(&text, word.joined ? "" : " ", word.word);
  return text;
}

std::vector<FrameSpan> WarpTokens(std::span<const float> scores, int64_t frames) {
  const int64_t tokens = std::ssize(scores) / frames;
  std::vector<double> sums(scores.size());
  // Returns the best cell before one on a path. The first cell has none.
  const auto before = [&](int64_t cell) {
    if (cell < frames) return cell - 1;
    if (cell % frames == 0) return cell - frames;
    return std::max({cell - 1, cell - frames - 1, cell - frames},
                    [&](int64_t a, int64_t b) { return sums[a] < sums[b]; });
  };
  for (int64_t cell = 0; cell < std::ssize(sums); ++cell)
    sums[cell] = scores[cell] + (cell > 0 ? sums[before(cell)] : 0);
  std::vector<FrameSpan> spans(tokens, {0, frames});
  for (int64_t cell = std::ssize(sums) - 1; cell >= 0; cell = before(cell))
    spans[cell / frames].begin = cell % frames;
  for (int64_t token = 1; token < tokens; ++token) spans[token - 1].end = spans[token].begin;
  return spans;
}

std::vector<AudioClip> CutIntoWindows(const AudioClip& recording, double seconds) {
  const int64_t longest = std::llround(seconds * recording.sample_rate * recording.speed);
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
