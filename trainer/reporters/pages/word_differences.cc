#include "trainer/reporters/pages/word_differences.h"

#include <absl/strings/str_cat.h>

#include <set>

#include "base/text/text.h"
#include "data/tokenizers/text_rules.h"
#include "eval/metrics/edit_distance.h"
#include "trainer/reporters/pages/html.h"

namespace lockstep {
namespace {

void AddWord(std::string_view word, bool is_marked, std::string_view tag, std::string& html) {
  if (word.empty()) return;
  if (!html.empty()) html += ' ';
  html += is_marked ? absl::StrCat("<", tag, ">", Escaped(word), "</", tag, ">") : Escaped(word);
}

std::string MarkMissing(std::string_view text, std::string_view other, std::string_view tag) {
  const TextRules plain{.lower = true, .no_punctuation = true};
  std::set<std::string> known = {""};
  for (const std::string_view word : Words(other)) known.insert(plain.Apply(word));
  std::string html;
  for (const std::string_view word : Words(text))
    AddWord(word, !known.contains(plain.Apply(word)), tag, html);
  return html;
}

}  // namespace

MarkedTexts MarkErrors(std::string_view reference, std::string_view output) {
  MarkedTexts marked;
  for (const AlignedPair& pair : Align(Words(reference), Words(output))) {
    AddWord(pair.reference, pair.reference != pair.hypothesis, "del", marked.reference);
    AddWord(pair.hypothesis, pair.reference != pair.hypothesis, "ins", marked.output);
  }
  return marked;
}

MarkedTexts MarkUnsharedWords(std::string_view reference, std::string_view output) {
  return {MarkMissing(reference, output, "del"), MarkMissing(output, reference, "ins")};
}

}  // namespace lockstep
