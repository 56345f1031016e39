#include "eval/scoring/alternatives.h"

#include <algorithm>
#include <numeric>
#include <span>
#include <vector>

#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

using Wordings = std::vector<std::string>;
using WordList = std::span<const std::string_view>;
// For each count of the hypothesis's words, the fewest errors against that many of them.
using Row = std::vector<int32_t>;

absl::StatusOr<Wordings> TakeChoices(WordList& rest, int depth);

// Takes words up to a slash or a closing brace, and returns all their readings.
absl::StatusOr<Wordings> TakeReadings(WordList& rest, int depth) {
  constexpr size_t kMaxReadings = 1000;
  Wordings readings{""};
  while (!rest.empty() && rest[0] != "/" && rest[0] != "}") {
    ASSIGN_OR_RETURN(const Wordings next, TakeChoices(rest, depth));
    if (readings.size() * next.size() > kMaxReadings)
      return BadInput("an alternative has more than the limit of ", kMaxReadings, " readings");
    Wordings longer;
    for (const std::string& start : readings) {
      for (const std::string& end : next) longer.push_back(absl::StrCat(start, " ", end));
    }
    readings = std::move(longer);
  }
  return readings;
}

// Takes one word, or one pair of braces.
absl::StatusOr<Wordings> TakeChoices(WordList& rest, int depth) {
  constexpr int kMaxDepth = 8;
  const std::string_view first = rest[0];
  rest = rest.subspan(1);
  if (first != "{") return Wordings{std::string(first == "@" && depth > 0 ? "" : first)};
  if (depth == kMaxDepth)
    return BadInput("alternatives are nested deeper than the limit of ", kMaxDepth);
  Wordings choices;
  for (std::string_view mark; mark != "}"; rest = rest.subspan(1)) {
    ASSIGN_OR_RETURN(const Wordings readings, TakeReadings(rest, depth + 1));
    choices.insert(choices.end(), readings.begin(), readings.end());
    if (rest.empty()) return BadInput("the brace that opens alternatives is not closed");
    mark = rest[0];
  }
  return choices;
}

Row Extended(Row row, WordList words, WordList hypothesis) {
  for (const std::string_view word : words) {
    int32_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const int32_t paired = std::exchange(diagonal, row[j]) + (word == hypothesis[j - 1] ? 0 : 1);
      row[j] = std::min({paired, row[j] + 1, row[j - 1] + 1});
    }
  }
  return row;
}

std::vector<std::string_view> Reversed(std::vector<std::string_view> words) {
  std::ranges::reverse(words);
  return words;
}

std::string Choose(const std::vector<Wordings>& stretches,
                   const std::vector<std::string_view>& hypothesis) {
  Row nothing(hypothesis.size() + 1);
  std::iota(nothing.begin(), nothing.end(), 0);
  // From the end: the best that the stretches after each one can do, whichever choices they take.
  const std::vector<std::string_view> backward = Reversed(hypothesis);
  std::vector<Row> after(stretches.size(), nothing);
  for (size_t i = stretches.size() - 1; i > 0; --i) {
    std::ranges::fill(after[i - 1], INT32_MAX);
    for (const std::string& choice : stretches[i]) {
      std::ranges::transform(after[i - 1], Extended(after[i], Reversed(Words(choice)), backward),
                             after[i - 1].begin(), std::ranges::min);
    }
  }
  std::string reading;
  Row before = nothing;
  for (size_t i = 0; i < stretches.size(); ++i) {
    const std::string& best =
        *std::ranges::min_element(stretches[i], {}, [&](const std::string& choice) {
          const Row row = Extended(before, Words(choice), hypothesis);
          return std::inner_product(row.begin(), row.end(), after[i].rbegin(), INT32_MAX,
                                    std::ranges::min, std::plus());
        });
    before = Extended(std::move(before), Words(best), hypothesis);
    absl::StrAppend(&reading, " ", best);
  }
  return SingleSpaced(reading);
}

}  // namespace

bool HasAlternatives(std::string_view reference) {
  return reference.find('/', reference.find('{')) != std::string_view::npos;
}

absl::StatusOr<std::string> ClosestReading(
    std::string_view reference, std::string_view hypothesis,
    absl::FunctionRef<std::string(std::string_view)> normalize) {
  // Within braces, the marks need no spaces round them.
  std::string spaced;
  for (int64_t depth = 0; const char byte : reference) {
    depth += byte == '{' ? 1 : 0;
    const bool is_mark = depth > 0 && (byte == '{' || byte == '/' || byte == '}');
    depth -= is_mark && byte == '}' ? 1 : 0;
    spaced += is_mark ? std::string{' ', byte, ' '} : std::string{byte};
  }
  const std::vector<std::string_view> words = Words(spaced);
  const std::vector<std::string_view> heard = Words(hypothesis);
  std::vector<Wordings> stretches{{""}};
  size_t bytes = 0;
  for (WordList rest = words; !rest.empty();) {
    ASSIGN_OR_RETURN(Wordings next, TakeChoices(rest, 0));
    for (const std::string& choice : next) bytes += choice.size() + 1;
    if (next.size() == 1 && stretches.back().size() == 1) {
      absl::StrAppend(&stretches.back()[0], " ", next[0]);
    } else {
      stretches.push_back(std::move(next));
    }
    if (bytes > 64 << 20 || bytes * heard.size() > size_t{1} << 33 ||
        stretches.size() * heard.size() > 1 << 28)
      return BadInput(
          "is too long for a text with alternatives; cut it into parts of an hour or two");
  }
  for (Wordings& choices : stretches) {
    for (std::string& choice : choices) choice = normalize(choice);
  }
  return Choose(stretches, heard);
}

}  // namespace lockstep
