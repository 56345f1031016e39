#include "eval/scoring/text_pairs.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>

#include <algorithm>
#include <iostream>

#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/problems.h"
#include "base/text/text.h"
#include "eval/scoring/alternatives.h"

namespace lockstep {
namespace {

using Ids = std::vector<std::string_view>;
using IdSet = absl::flat_hash_set<std::string_view>;

void Warn(std::string_view message) {
  std::cerr << absl::StrCat("warning: ", Printable(message), "\n");
}

IdSet SetOf(const Ids& ids) { return {ids.begin(), ids.end()}; }

bool AreTheSameIds(const Ids& ours, const Ids& theirs) {
  if (ours.size() != theirs.size()) return false;
  const IdSet distinct = SetOf(ours);
  return distinct.size() == ours.size() && (ours == theirs || distinct == SetOf(theirs));
}

bool ShareAny(const Ids& ours, const Ids& theirs) {
  return std::ranges::any_of(theirs,
                             [set = SetOf(ours)](std::string_view id) { return set.contains(id); });
}

// The ids of the entries, and what would be the ids of the lines in a table.
Ids FirstWords(const TextFile& file, bool at_tab = false) {
  Ids words;
  words.reserve(file.entries.size() + file.lines.size());
  for (const TextEntry& entry : file.entries) words.push_back(entry.id);
  for (const std::string& line : file.lines) {
    if (!IsBlank(line)) words.push_back(IdAndText(line, at_tab).first);
  }
  return words;
}

// Ids hold a digit, or stand before a tab. A few lines may break the rule, and are then reported.
bool LooksLikeTable(const TextFile& file) {
  const int64_t with_ids = std::ranges::count_if(file.lines, [](std::string_view line) {
    const auto [id, text] = IdAndText(line);
    return text.starts_with('\t') || std::ranges::any_of(id, absl::ascii_isdigit) ||
           IsIdHeader(line);
  });
  return 5 * with_ids > 4 * std::ssize(FirstWords(file));
}

// Says so if the lines could be ids and texts with a separator between them.
void WarnOfSeparators(const TextFile& references, const TextFile& hypotheses) {
  const auto before_separator = [](const TextFile& file) {
    Ids ids = FirstWords(file, /*at_tab=*/true);
    for (std::string_view& id : std::span(ids).subspan(file.entries.size())) {
      const size_t end = id.find_first_of(",;|");
      if (end == std::string_view::npos) return Ids();
      id = id.substr(0, end);
    }
    return ids;
  };
  if (references.lines.empty() && hypotheses.lines.empty()) return;
  const Ids ours = before_separator(references);
  if (!ours.empty() && AreTheSameIds(ours, before_separator(hypotheses)))
    Warn(
        "each line may start with an id and a comma, semicolon or bar; if so, pass "
        "--input_format=csv");
}

// For the files whose layout is still open.
TextLayout GuessLayout(const TextFile& references, const TextFile& hypotheses) {
  if (references.layout != TextLayout::kAuto && hypotheses.layout != TextLayout::kAuto)
    return TextLayout::kLines;
  WarnOfSeparators(references, hypotheses);
  if (LooksLikeTable(references) || LooksLikeTable(hypotheses)) return TextLayout::kTable;
  const bool ours_at_tab = HasSpacesInIds(references.lines);
  const bool theirs_at_tab = HasSpacesInIds(hypotheses.lines);
  const Ids ours = FirstWords(references, ours_at_tab);
  const Ids theirs = FirstWords(hypotheses, theirs_at_tab);
  if ((ours_at_tab || theirs_at_tab) && ShareAny(ours, theirs)) return TextLayout::kTable;
  const bool has_ids = !references.entries.empty() || !hypotheses.entries.empty();
  if ((ours.size() < 2 && !has_ids) || !AreTheSameIds(ours, theirs)) return TextLayout::kLines;
  if (ours != theirs || has_ids) return TextLayout::kTable;
  Warn("each line's first word is scored as text; if it is an id, pass --input_format=table");
  return TextLayout::kLines;
}

// Reads a file as trn too if the words in parentheses at its lines' ends are the other file's ids.
absl::Status RecognizeTrnByIds(TextFile& references, TextFile& hypotheses, bool for_rouge) {
  const auto trn_ids = [](const TextFile& file) {
    Ids ids;
    for (const TextEntry& entry : file.entries) ids.push_back(entry.id);
    for (const std::string& line : file.lines) {
      if (IsBlank(line) || line.starts_with(";;")) continue;
      if (!TrnId(line)) return Ids();
      ids.push_back(*TrnId(line));
    }
    return ids;
  };
  if (references.layout != TextLayout::kAuto && hypotheses.layout != TextLayout::kAuto)
    return absl::OkStatus();
  const bool are_open = references.layout == hypotheses.layout;
  const Ids ours = trn_ids(references);
  const Ids theirs = trn_ids(hypotheses);
  if (ours.empty() || !(are_open ? AreTheSameIds(ours, theirs) : ShareAny(ours, theirs)))
    return absl::OkStatus();
  // A summary may well end with a year or a source.
  if (are_open && (for_rouge || ours.size() == 1)) {
    Warn(
        "each line's closing parenthesis is scored as text; if it holds an id, pass "
        "--input_format=trn");
    return absl::OkStatus();
  }
  for (TextFile* file : {&references, &hypotheses}) {
    if (file->layout != TextLayout::kAuto) continue;
    file->layout = TextLayout::kTrn;
    RETURN_IF_ERROR(file->ParseLines());
  }
  return absl::OkStatus();
}

// Gives a file of lines the ids of the other file, by their places.
absl::Status ShareIds(TextFile& references, TextFile& hypotheses) {
  const bool references_lend = references.layout != TextLayout::kLines;
  if (references_lend == (hypotheses.layout != TextLayout::kLines)) return absl::OkStatus();
  TextFile& lender = references_lend ? references : hypotheses;
  TextFile& lines = references_lend ? hypotheses : references;
  while (lines.entries.size() > lender.entries.size() && IsBlank(lines.entries.back().texts[0]))
    lines.entries.pop_back();
  if (lines.entries.size() != lender.entries.size()) {
    return BadInput(lines.path, " has ", lines.entries.size(), " lines, and ", lender.path, " has ",
                    lender.entries.size(), " records");
  }
  // A field such as "source" may turn out to be no id.
  const bool lends_ids =
      !lender.may_pair_by_place || SetOf(FirstWords(lender)).size() == lender.entries.size();
  for (size_t i = 0; i < lines.entries.size(); ++i) {
    if (lends_ids) lines.entries[i].id = lender.entries[i].id;
    lender.entries[i].id = lines.entries[i].id;
  }
  return absl::OkStatus();
}

// Each way to name all entries of a file: by their ids, their other ids, and perhaps their numbers.
std::vector<Ids> Namings(const TextFile& file, const std::vector<std::string>& numbers) {
  std::vector<Ids> namings{FirstWords(file)};
  for (size_t other = 0; !file.entries.empty() && other < file.entries[0].other_ids.size();
       ++other) {
    Ids& ids = namings.emplace_back();
    for (const TextEntry& entry : file.entries)
      ids.push_back(other < entry.other_ids.size() ? entry.other_ids[other] : entry.id);
  }
  if (file.may_pair_by_place) namings.emplace_back(numbers.begin(), numbers.end());
  return namings;
}

// Records may have several fields that could be ids. Makes those their ids under which all pair up.
void ChooseIds(TextFile& references, TextFile& hypotheses) {
  const bool has_choice =
      references.layout == TextLayout::kRecords || hypotheses.layout == TextLayout::kRecords;
  if (!has_choice || references.entries.size() != hypotheses.entries.size()) return;
  std::vector<std::string> numbers(references.entries.size());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = absl::StrCat(i + 1);
  const std::vector<Ids> ours = Namings(references, numbers);
  const std::vector<Ids> theirs = Namings(hypotheses, numbers);
  for (const Ids& our_ids : ours) {
    for (const Ids& their_ids : theirs) {
      if (!AreTheSameIds(our_ids, their_ids)) continue;
      const bool by_place = references.may_pair_by_place && hypotheses.may_pair_by_place &&
                            &our_ids == &ours.back() && &their_ids == &theirs.back();
      if (by_place && ours[0] != theirs[0] && ShareAny(ours[0], theirs[0])) return;
      const auto may_have_ids = [](const TextFile& file) {
        return file.has_ids || !file.other_text_fields.empty();
      };
      const bool is_numbered = !references.has_ids && !hypotheses.has_ids;
      if ((is_numbered || (by_place && ours[0] != theirs[0])) && may_have_ids(references) &&
          may_have_ids(hypotheses) && references.path != hypotheses.path)
        Warn(
            "the two files have no id in common, and are paired by their order; --id_field names "
            "the field with the ids");
      for (size_t i = 0; i < numbers.size(); ++i) {
        references.entries[i].id = std::string(our_ids[i]);
        hypotheses.entries[i].id = std::string(their_ids[i]);
      }
      return;
    }
  }
}

absl::Status CheckLength(std::string_view text, bool for_rouge) {
  constexpr size_t kMaxBytes = 4 << 20;
  if (for_rouge) return CheckScorable(text);
  return text.size() <= kMaxBytes ? absl::OkStatus()
                                  : BadInput("longer than the limit of ", kMaxBytes, " bytes");
}

using Index = absl::flat_hash_map<std::string_view, TextEntry*>;

Index Check(TextFile& file, bool for_rouge, Problems& problems) {
  Index index(file.entries.size());
  for (TextEntry& entry : file.entries) {
    const auto complain = [&](std::string_view cause) {
      problems.Add(absl::StrCat(file.path, ":", entry.line), cause);
    };
    if (const auto [first, is_new] = index.emplace(entry.id, &entry); !is_new) {
      complain(absl::StrCat("the id ", Quoted(entry.id), " is also on line ", first->second->line));
    }
    for (const std::string& text : entry.texts) {
      if (const absl::Status status = CheckLength(text, for_rouge); !status.ok())
        complain(status.message());
    }
  }
  return index;
}

absl::Status AddPair(TextEntry& reference, TextEntry& hypothesis, const TextFile& references,
                     const PairOptions& options, TextPairs& pairs) {
  const auto normalized = [&](std::string text) {
    return options.normalize ? options.normalize(text) : Composed(std::move(text));
  };
  const auto normalize_all = [&](std::vector<std::string>& texts) {
    for (std::string& text : texts) text = normalized(std::move(text));
  };
  const std::string& heard =
      pairs.hypotheses.emplace_back(normalized(std::move(hypothesis.texts[0])));
  if (references.layout == TextLayout::kTrn && HasAlternatives(reference.texts[0])) {
    ASSIGN_OR_RETURN(reference.texts[0],
                     ClosestReading(reference.texts[0], heard, [&](std::string_view text) {
                       return normalized(std::string(text));
                     }));
  }
  normalize_all(reference.texts);
  normalize_all(hypothesis.own_references);
  if (references.text_field == "reference" && !hypothesis.own_references.empty() &&
      hypothesis.own_references != reference.texts) {
    return BadInput(
        "the hypothesis was written for another reference; if they differ only in case "
        "or punctuation, --normalize_text settles that");
  }
  pairs.ids.push_back(reference.id);
  pairs.references.push_back(std::move(reference.texts));
  return absl::OkStatus();
}

absl::StatusOr<TextPairs> Match(TextFile& references, TextFile& hypotheses,
                                const PairOptions& options) {
  TextPairs pairs{.hypothesis_path = hypotheses.path,
                  .reference_layout = references.layout,
                  .has_two_fields = references.text_field != hypotheses.text_field,
                  .read_as = references.Describe() + "; " + hypotheses.Describe()};
  Problems problems;
  const auto complain = [&](const TextFile& file, const TextEntry& entry, std::string_view cause) {
    problems.Add(absl::StrCat(file.path, ":", entry.line), absl::StrCat(Quoted(entry.id), cause));
  };
  const Index wanted = Check(references, options.for_rouge, problems);
  const Index given = Check(hypotheses, options.for_rouge, problems);
  const bool are_sound = problems.count() == 0;
  for (TextEntry& entry : references.entries) {
    const auto match = given.find(entry.id);
    if (match == given.end()) complain(references, entry, " has no hypothesis");
    if (match == given.end() || !are_sound) continue;
    if (const absl::Status status = AddPair(entry, *match->second, references, options, pairs);
        !status.ok())
      complain(references, entry, absl::StrCat(": ", status.message()));
  }
  for (const TextEntry& entry : hypotheses.entries) {
    if (wanted.contains(entry.id) && entry.texts.size() == 1) continue;
    complain(hypotheses, entry,
             entry.texts.size() == 1 ? " has no reference" : " has several texts");
  }
  if (problems.count() == 0) return pairs;
  return BadInput("the files do not pair up. Read ", pairs.read_as,
                  " (see --input_format and --id_field):", problems.List());
}

// A system's output often has the reference under "text", and its own words under another name.
void WarnOfCopiedReferences(const TextPairs& pairs, const TextFile& hypotheses) {
  if (hypotheses.other_text_fields.empty() ||
      !std::ranges::equal(pairs.hypotheses, pairs.references, {}, {},
                          [](auto& texts) -> auto& { return texts[0]; })) {
    return;
  }
  Warn(absl::StrCat("each \"", hypotheses.text_field, "\" in ", hypotheses.path,
                    " equals its reference; if the system's texts are under ",
                    QuotedList(hypotheses.other_text_fields), ", name that with --hyp_field"));
}

}  // namespace

void PairOptions::ReadFor(std::string_view metric, const TextRules& rules) {
  for_rouge = metric == "rouge";
  if (rules.empty()) return;
  normalize = [rules, counts_words = metric == "wer"](std::string_view text) {
    return counts_words ? rules.Spaced(rules.Apply(text)) : rules.Apply(text);
  };
}

absl::StatusOr<TextPairs> ReadTextPairs(const std::string& reference_path,
                                        const std::string& hypothesis_path,
                                        const PairOptions& options) {
  ASSIGN_OR_RETURN(TextFile references, TextFile::Read(reference_path, options.layout,
                                                       {.of_references = true,
                                                        .for_rouge = options.for_rouge,
                                                        .text = options.reference_field,
                                                        .id = options.id_field,
                                                        .needs_id = !options.id_field.empty()}));
  ASSIGN_OR_RETURN(TextFile hypotheses, TextFile::Read(hypothesis_path, options.layout,
                                                       {.for_rouge = options.for_rouge,
                                                        .text = options.hypothesis_field,
                                                        .id = options.id_field}));
  if (references.layout != TextLayout::kRecords &&
      !(options.reference_field.empty() && options.id_field.empty()))
    return BadInput(reference_path, " holds no records, so it has no fields to name");
  if (hypotheses.layout != TextLayout::kRecords && !options.hypothesis_field.empty())
    return BadInput(hypothesis_path, " holds no records, so it has no fields to name");
  RETURN_IF_ERROR(RecognizeTrnByIds(references, hypotheses, options.for_rouge));
  const TextLayout guess = GuessLayout(references, hypotheses);
  for (TextFile* file : {&references, &hypotheses}) {
    if (file->layout == TextLayout::kAuto) file->layout = guess;
  }
  if (references.layout == TextLayout::kLines && hypotheses.layout == TextLayout::kLines)
    RETURN_IF_ERROR(
        AlignLines(references.path, references.lines, hypothesis_path, hypotheses.lines));
  for (TextFile* file : {&references, &hypotheses}) {
    RETURN_IF_ERROR(file->ParseLines());
    for (TextEntry& entry : file->entries) entry.id = Composed(std::move(entry.id));
  }
  if (references.entries.empty()) return BadInput(reference_path, " holds no text");
  RETURN_IF_ERROR(ShareIds(references, hypotheses));
  ChooseIds(references, hypotheses);
  ASSIGN_OR_RETURN(TextPairs pairs, Match(references, hypotheses, options));
  if (options.hypothesis_field.empty() && hypotheses.text_field != "pred_text")
    WarnOfCopiedReferences(pairs, hypotheses);
  return pairs;
}

}  // namespace lockstep
