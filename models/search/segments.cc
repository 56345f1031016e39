#include "models/search/segments.h"

#include "base/text/line_breaks.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

using WordList = std::span<const TimedWord>;

// These are the usual limits for a subtitle of two lines.
constexpr int64_t kMaxColumns = 84;
constexpr double kMaxSeconds = 7;
constexpr double kLongPause = 1;
// A shorter sentence shares its segment with the next one.
constexpr double kMinSeconds = 1;

double Rounded(double value) { return std::round(value * 1000) / 1000; }

bool EndsAClause(std::string_view word) {
  return std::ranges::any_of(Characters(",;:，、；،"),
                             [&](auto mark) { return word.ends_with(mark); });
}

// Returns how many of the words the first segment takes.
size_t FirstSegment(WordList words) {
  size_t best = 1;
  double best_merit = -1;
  int64_t columns = 0;
  for (size_t count = 1; count <= words.size(); ++count) {
    const TimedWord& last = words[count - 1];
    const double seconds = last.end - words[0].start;
    columns += DisplayWidth(last.word) + (last.joined || count == 1 ? 0 : 1);
    if (columns > kMaxColumns || seconds > kMaxSeconds) break;
    if (count == words.size()) return count;
    if (words[count].joined &&
        !LineBreaks(last.word + words[count].word).contains(last.word.size()))
      continue;
    const double pause = words[count].start - last.end;
    if (pause >= kLongPause || (seconds >= kMinSeconds && EndsASentence(last.word))) return count;
    // A stretch that is too long is cut late, and if possible at a comma or a pause.
    const double merit =
        (EndsAClause(last.word) ? 0.5 : 0) + pause +
        std::max(seconds / kMaxSeconds, static_cast<double>(columns) / kMaxColumns);
    if (merit > best_merit) std::tie(best, best_merit) = std::pair(count, merit);
  }
  return best;
}

}  // namespace

Json DescribeWords(WordList words, const TextRules& rules) {
  Json json = {{"words", Json::array()}, {"segments", Json::array()}};
  while (!words.empty()) {
    const WordList own = words.first(FirstSegment(words));
    words = words.subspan(own.size());
    double confidences = 0;
    for (const TimedWord& word : own) {
      confidences += word.confidence;
      const std::string text = rules.Apply(word.word);
      if (text.empty()) continue;
      json["words"].push_back({{"word", text},
                               {"start", Rounded(word.start)},
                               {"end", Rounded(word.end)},
                               {"confidence", Rounded(word.confidence)}});
    }
    const std::string text = rules.Apply(TextOf(own));
    if (text.empty()) continue;
    json["segments"].push_back({{"start", Rounded(own.front().start)},
                                {"end", Rounded(own.back().end)},
                                {"text", text},
                                {"confidence", Rounded(confidences / own.size())}});
  }
  return json;
}

}  // namespace lockstep
