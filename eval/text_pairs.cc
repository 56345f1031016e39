#include "eval/text_pairs.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "base/json.h"
#include "base/lines.h"
#include "base/problems.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

using Names = std::span<const std::string_view>;

// The first that a file's first record has counts, so a corpus or a hypotheses.jsonl can give the
// references.
constexpr std::string_view kIdFields[] = {"id", "paper_id", "fname", "audio_filepath"};
constexpr std::string_view kReferenceFields[] = {"reference", "highlights", "summary",
                                                 "summary1",  "target",     "text"};
constexpr std::string_view kHypothesisFields[] = {"text"};

struct Entry {
  std::string id;
  std::vector<std::string> texts;
  int64_t line;
  std::vector<std::string> own_references = {};  // As `evaluate` writes them beside its texts.
};

struct File {
  std::string path;
  Names fields;
  TextLayout layout;
  std::vector<std::string> lines;  // Those that are not yet entries.
  std::vector<Entry> entries;
  std::string field;     // Of JSON: the one that has the texts.
  std::string id_field;  // Empty: any of the usual ones.
};

std::pair<std::string_view, std::string_view> IdAndText(std::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  const size_t end = std::min({line.find(' '), line.find('\t'), line.size()});
  return {line.substr(0, end), line.substr(end)};
}

bool IsHeader(std::string_view line) {
  const auto [id, text] = IdAndText(line);
  constexpr std::string_view kNames[] = {"id", "key", "utt", "utt_id", "uttid", "utterance_id"};
  return std::ranges::count(kNames, absl::AsciiStrToLower(id)) > 0 && Words(text).size() == 1 &&
         (text.starts_with('\t') || absl::EqualsIgnoreCase(id, "id"));
}

std::vector<std::string_view> FirstWords(const File& file) {
  std::vector<std::string_view> words;
  words.reserve(file.entries.size() + file.lines.size());
  for (const Entry& entry : file.entries) words.push_back(entry.id);
  for (const std::string& line : file.lines) {
    if (!IsBlank(line)) words.push_back(IdAndText(line).first);
  }
  return words;
}

// Ids hold a digit, or stand before a tab. A few lines may break the rule, and are then reported.
bool LooksLikeTable(const File& file) {
  const int64_t with_ids = std::ranges::count_if(file.lines, [](std::string_view line) {
    const auto [id, text] = IdAndText(line);
    return text.starts_with('\t') || std::ranges::any_of(id, absl::ascii_isdigit) || IsHeader(line);
  });
  return 5 * with_ids > 4 * std::ssize(FirstWords(file));
}

// For the files that are neither JSON nor trn.
TextLayout GuessLayout(const File& references, const File& hypotheses) {
  if (LooksLikeTable(references) || LooksLikeTable(hypotheses)) return TextLayout::kTable;
  const std::vector<std::string_view> ours = FirstWords(references);
  const std::vector<std::string_view> theirs = FirstWords(hypotheses);
  const std::set distinct(ours.begin(), ours.end());
  const bool has_ids = !references.entries.empty() || !hypotheses.entries.empty();
  if ((ours.size() < 2 && !has_ids) || distinct.size() < ours.size() ||
      distinct != std::set(theirs.begin(), theirs.end())) {
    return TextLayout::kLines;
  }
  if (ours != theirs || has_ids) return TextLayout::kTable;
  std::cerr << "warning: each line's first word is scored as text; if it is an id, pass "
               "--input_format=table\n";
  return TextLayout::kLines;
}

absl::Status AddRecord(const absl::StatusOr<Json>& record, int64_t line, File& file) {
  RETURN_IF_ERROR(record.status());
  const auto first_of = [&](Names names) {
    return std::ranges::find_if(names,
                                [&](std::string_view name) { return record->contains(name); });
  };
  Entry entry{.id = absl::StrCat(file.entries.size() + 1), .line = line};
  if (!file.id_field.empty()) {
    ASSIGN_OR_RETURN(entry.id, IdField(*record, file.id_field));
  } else if (const auto id = first_of(kIdFields); id != Names(kIdFields).end()) {
    ASSIGN_OR_RETURN(entry.id, IdField(*record, *id));
  }
  if (const auto field = first_of(file.fields); file.field.empty())
    file.field = field != file.fields.end() ? *field : "text";
  ASSIGN_OR_RETURN(entry.texts, StringsField(*record, file.field));
  for (int n = 2; file.field == "summary1" && HasField(*record, absl::StrCat("summary", n)); ++n) {
    ASSIGN_OR_RETURN(entry.texts.emplace_back(), StringField(*record, absl::StrCat("summary", n)));
  }
  entry.own_references = StringsField(*record, "reference").value_or(std::vector<std::string>());
  file.entries.push_back(std::move(entry));
  return absl::OkStatus();
}

absl::Status Read(File& file) {
  ASSIGN_OR_RETURN(file.lines, ReadLines(file.path));
  const auto first = std::ranges::find_if_not(file.lines, IsBlank);
  if (file.layout == TextLayout::kAuto && absl::EndsWithIgnoreCase(file.path, ".trn"))
    file.layout = TextLayout::kTrn;
  if (file.layout == TextLayout::kAuto && first != file.lines.end() &&
      absl::StripLeadingAsciiWhitespace(*first).starts_with('{') &&
      absl::StrContains(*first, '"')) {
    file.layout = TextLayout::kJson;
  }
  if (file.layout == TextLayout::kAuto && absl::EndsWithIgnoreCase(file.path, ".json")) {
    return BadInput(file.path, ": not JSON Lines, which has one object on each line");
  }
  if (file.layout == TextLayout::kAuto && absl::EndsWithIgnoreCase(file.path, ".csv")) {
    return BadInput(file.path, ": CSV is not read here; put a tab between each id and its text");
  }
  if (file.layout != TextLayout::kJson) return absl::OkStatus();
  Problems problems;
  for (int64_t number = 0; const std::string& line : std::exchange(file.lines, {})) {
    ++number;
    const absl::Status status =
        IsBlank(line) ? absl::OkStatus() : AddRecord(ParseJsonObject(line), number, file);
    if (!status.ok())
      problems.Add(absl::StrCat(file.path, ":", number), Printable(status.message()));
  }
  return problems.count() == 0 ? absl::OkStatus()
                               : BadInput("some records cannot be used:", problems.List());
}

// Spreadsheets put quotes around a cell that holds quotes, or else around every cell.
std::string Unquoted(std::string_view cell, bool all_are_quoted) {
  cell = absl::StripAsciiWhitespace(cell);
  const bool is_quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"') &&
                         (all_are_quoted || absl::StrContains(cell, R"("")"));
  if (!is_quoted) return std::string(cell);
  return absl::StrReplaceAll(cell.substr(1, cell.size() - 2), {{R"("")", R"(")"}});
}

absl::Status ParseLines(File& file) {
  file.entries.reserve(file.lines.size());
  // Each line is moved, so that the entries take its memory.
  for (int64_t number = 0; std::string& stored : std::exchange(file.lines, {})) {
    std::string line = std::move(stored);
    Entry entry{.line = ++number};
    if (file.layout == TextLayout::kLines) {
      entry.id = absl::StrCat(number);
      entry.texts.push_back(std::move(line));
    } else if (file.layout == TextLayout::kTrn) {
      if (IsBlank(line) || line.starts_with(";;")) continue;
      absl::StripTrailingAsciiWhitespace(&line);
      const size_t open = line.rfind('(');
      if (open == std::string::npos || !line.ends_with(')'))
        return BadInput(file.path, ":", number, ": does not end with an id in parentheses");
      entry.id = line.substr(open + 1, line.size() - open - 2);
      entry.texts.emplace_back(absl::StripAsciiWhitespace(line.substr(0, open)));
    } else {
      if (IsBlank(line) || (file.entries.empty() && IsHeader(line))) continue;
      const auto [id, text] = IdAndText(line);
      if (absl::StrContains(absl::StripAsciiWhitespace(text), '\t')) {
        return BadInput(file.path, ":", number, ": has more columns than an id and a text");
      }
      entry.id = Unquoted(id, true);
      entry.texts.push_back(Unquoted(text, id.starts_with('"')));
    }
    file.entries.push_back(std::move(entry));
  }
  return absl::OkStatus();
}

std::string Describe(const File& file) {
  return absl::StrCat(file.path, " as ",
                      file.layout == TextLayout::kJson    ? "JSON Lines (" + file.field + ")"
                      : file.layout == TextLayout::kTable ? "a table of ids and texts"
                      : file.layout == TextLayout::kTrn   ? "sclite's trn"
                                                          : "lines");
}

// Gives a file of lines the ids of the other file, by their places.
absl::Status ShareIds(File& references, File& hypotheses) {
  const bool references_lend = references.layout != TextLayout::kLines;
  if (references_lend == (hypotheses.layout != TextLayout::kLines)) return absl::OkStatus();
  const File& lender = references_lend ? references : hypotheses;
  File& lines = references_lend ? hypotheses : references;
  while (lines.entries.size() > lender.entries.size() && IsBlank(lines.entries.back().texts[0]))
    lines.entries.pop_back();
  if (lines.entries.size() != lender.entries.size()) {
    return BadInput(lines.path, " has ", lines.entries.size(), " lines, and ", lender.path, " has ",
                    lender.entries.size(), " records");
  }
  for (size_t i = 0; i < lines.entries.size(); ++i) lines.entries[i].id = lender.entries[i].id;
  return absl::OkStatus();
}

using Index = absl::flat_hash_map<std::string_view, Entry*>;

Index Check(File& file, Problems& problems) {
  Index index(file.entries.size());
  for (Entry& entry : file.entries) {
    const auto complain = [&](std::string_view cause) {
      problems.Add(absl::StrCat(file.path, ":", entry.line), cause);
    };
    entry.id = Composed(std::move(entry.id));
    if (const auto [first, is_new] = index.emplace(entry.id, &entry); !is_new) {
      complain(absl::StrCat("the id ", Quoted(entry.id), " is also on line ", first->second->line));
    }
    for (std::string& text : entry.texts) {
      if (const absl::Status status = CheckScorable(text); !status.ok()) complain(status.message());
      text = Composed(std::move(text));
    }
  }
  return index;
}

absl::StatusOr<TextPairs> Match(File& references, File& hypotheses) {
  TextPairs pairs{.has_reference_field = references.field == "reference",
                  .read_as = Describe(references) + "; " + Describe(hypotheses)};
  Problems problems;
  const Index wanted = Check(references, problems);
  const Index given = Check(hypotheses, problems);
  for (Entry& entry : references.entries) {
    const auto match = given.find(entry.id);
    if (match == given.end()) {
      problems.Add(absl::StrCat(references.path, ":", entry.line),
                   Quoted(entry.id) + " has no hypothesis");
      continue;
    }
    Entry& hypothesis = *match->second;
    if (pairs.has_reference_field && !hypothesis.own_references.empty() &&
        hypothesis.own_references != entry.own_references) {
      problems.Add(absl::StrCat(hypotheses.path, ":", hypothesis.line),
                   Quoted(entry.id) + " was written for another reference");
    }
    pairs.ids.push_back(entry.id);
    pairs.references.push_back(std::move(entry.texts));
    pairs.hypotheses.push_back(std::move(hypothesis.texts[0]));
  }
  for (const Entry& entry : hypotheses.entries) {
    if (wanted.contains(entry.id) && entry.texts.size() == 1) continue;
    problems.Add(
        absl::StrCat(hypotheses.path, ":", entry.line),
        Quoted(entry.id) + (entry.texts.size() == 1 ? " has no reference" : " has several texts"));
  }
  if (problems.count() == 0) return pairs;
  return BadInput("the files do not pair up. Read ", pairs.read_as,
                  " (see --input_format):", problems.List());
}

}  // namespace

absl::StatusOr<TextPairs> ReadTextPairs(const std::string& reference_path,
                                        const std::string& hypothesis_path, TextLayout layout,
                                        const FieldNames& fields) {
  File references{.path = reference_path,
                  .fields = kReferenceFields,
                  .layout = layout,
                  .field = fields.target,
                  .id_field = fields.id};
  File hypotheses{.path = hypothesis_path, .fields = kHypothesisFields, .layout = layout};
  RETURN_IF_ERROR(Read(references));
  RETURN_IF_ERROR(Read(hypotheses));
  if (references.layout != TextLayout::kJson && !(fields.target.empty() && fields.id.empty()))
    return BadInput(reference_path, " is not JSON Lines, so it has no fields to name");
  for (File* file : {&references, &hypotheses}) {
    if (file->layout == TextLayout::kTrn) RETURN_IF_ERROR(ParseLines(*file));
  }
  if (layout == TextLayout::kAuto) layout = GuessLayout(references, hypotheses);
  for (File* file : {&references, &hypotheses}) {
    if (file->layout == TextLayout::kAuto) file->layout = layout;
  }
  if (references.layout == TextLayout::kLines && hypotheses.layout == TextLayout::kLines) {
    RETURN_IF_ERROR(
        AlignLines(reference_path, references.lines, hypothesis_path, hypotheses.lines));
  }
  RETURN_IF_ERROR(ParseLines(references));
  RETURN_IF_ERROR(ParseLines(hypotheses));
  if (references.entries.empty()) return BadInput(reference_path, " holds no text");
  RETURN_IF_ERROR(ShareIds(references, hypotheses));
  return Match(references, hypotheses);
}

}  // namespace lockstep
