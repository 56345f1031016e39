#include "eval/scoring/word_errors.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_format.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/text/text.h"
#include "eval/metrics/metrics.h"

namespace lockstep {
namespace {

constexpr size_t kMaxConfusions = 50;
constexpr size_t kMaxPrinted = 10;

struct Counts {
  Json Kinds() {
    return {{"substitutions", marks['S']}, {"insertions", marks['I']}, {"deletions", marks['D']}};
  }

  Json ToJson(std::string_view speaker) {
    const Tally errors{static_cast<double>(marks['S'] + marks['I'] + marks['D']), words};
    Json json = {{"speaker", speaker},
                 {"wer", errors.Percent()},
                 {"examples", examples},
                 {"words", errors.count}};
    json.update(Kinds());
    return json;
  }

  int64_t examples = 0;
  int64_t words = 0;
  std::map<char, int64_t> marks;
};

using Confusion = std::pair<std::string_view, std::string_view>;

Json Commonest(const absl::flat_hash_map<Confusion, int64_t>& counts) {
  std::vector<std::pair<Confusion, int64_t>> ranked(counts.begin(), counts.end());
  const auto last = ranked.begin() + std::min(ranked.size(), kMaxConfusions);
  std::ranges::partial_sort(
      ranked, last, {}, [](const auto& entry) { return std::pair(-entry.second, entry.first); });
  ranked.erase(last, ranked.end());
  Json list = Json::array();
  for (const auto& [words, count] : ranked)
    list.push_back({{"reference", words.first}, {"hypothesis", words.second}, {"count", count}});
  return list;
}

std::string Cell(const std::string& text, int64_t width) {
  const std::string shown = text.empty() ? "*" : Printable(text);
  return shown + std::string(std::max<int64_t>(width - DisplayWidth(shown), 1), ' ');
}

// sclite ends an id at a bracket or a space.
std::string TrnName(std::string_view name) {
  return absl::StrReplaceAll(Printable(SingleSpaced(name)), {{" ", "_"}, {"(", "_"}, {")", "_"}});
}

}  // namespace

char MarkOf(const AlignedPair& pair) {
  if (pair.reference == pair.hypothesis) return ' ';
  return pair.reference.empty() ? 'I' : pair.hypothesis.empty() ? 'D' : 'S';
}

Json DescribeWordErrors(std::span<const ScoredUtterance> utterances) {
  Counts all;
  std::map<std::string_view, Counts> speakers;
  absl::flat_hash_map<Confusion, int64_t> confusions;
  for (const ScoredUtterance& utterance : utterances) {
    Counts& speaker = speakers[utterance.speaker];
    ++speaker.examples;
    speaker.words += CountWords(utterance.reference);
    const auto [said, heard] = WithoutCommonWords(utterance.reference, utterance.hypothesis);
    for (const AlignedPair& pair : Align(Words(said), Words(heard))) {
      const char mark = MarkOf(pair);
      if (mark == ' ') continue;
      ++all.marks[mark];
      ++speaker.marks[mark];
      ++confusions[{pair.reference, pair.hypothesis}];
    }
  }
  Json description = all.Kinds();
  description["confusions"] = Commonest(confusions);
  if (speakers.size() == 1 && speakers.contains("")) return description;
  for (auto& [name, counts] : speakers) description["speakers"].push_back(counts.ToJson(name));
  return description;
}

std::string WordErrorsAsText(const Json& description) {
  std::string text = absl::StrFormat(
      "Substitutions %d, insertions %d, deletions %d\n", description.value("substitutions", 0L),
      description.value("insertions", 0L), description.value("deletions", 0L));
  std::vector<Json> speakers = description.value("speakers", Json::array());
  std::ranges::stable_sort(speakers, std::greater(),
                           [](const Json& row) { return row.value("wer", 0.0); });
  if (speakers.size() > kMaxPrinted) {
    absl::StrAppend(&text, "\nThe worst ", kMaxPrinted, " of ", speakers.size(), " speakers:");
    speakers.resize(kMaxPrinted);
  }
  if (!speakers.empty()) text += "\n  Speaker            WER   Words\n";
  for (const Json& row : speakers) {
    absl::StrAppendFormat(&text, "  %s%6.2f %7d\n", Cell(row["speaker"], 16), row.value("wer", 0.0),
                          row.value("words", 0L));
  }
  const Json& confusions = description["confusions"];
  if (!confusions.empty()) text += "\n  Reference       Output           Times\n";
  for (size_t i = 0; i < std::min(confusions.size(), kMaxPrinted); ++i) {
    absl::StrAppendFormat(&text, "  %s%s%6d\n", Cell(confusions[i]["reference"], 16),
                          Cell(confusions[i]["hypothesis"], 16), confusions[i].value("count", 0L));
  }
  return text;
}

std::string AsTrn(std::span<const ScoredUtterance> utterances,
                  std::string ScoredUtterance::* side) {
  std::string lines;
  std::set<std::string> names;
  for (const ScoredUtterance& utterance : utterances) {
    // And a speaker at a hyphen or an underscore.
    const std::string speaker =
        absl::StrReplaceAll(TrnName(utterance.speaker), {{"-", "."}, {"_", "."}});
    std::string name = absl::StrCat(speaker.empty() ? "all" : speaker, "-", TrnName(utterance.id));
    while (!names.insert(name).second) name += '+';
    absl::StrAppend(&lines, utterance.*side, " (", name, ")\n");
  }
  return lines;
}

}  // namespace lockstep
