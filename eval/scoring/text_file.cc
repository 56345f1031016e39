#include "eval/scoring/text_file.h"

#include <absl/base/no_destructor.h>
#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <functional>
#include <iostream>
#include <set>

#include "base/file.h"
#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/corpora/speech_formats/any_format.h"
#include "data/records/records.h"
#include "eval/scoring/text_records.h"

namespace lockstep {
namespace {

constexpr std::string_view kCsvSeparators = ",;|\t";

// Spreadsheets put quotes around a cell that holds quotes, or else around every cell.
std::string Unquoted(std::string_view cell, bool all_are_quoted) {
  cell = absl::StripAsciiWhitespace(cell);
  const bool is_quoted = cell.size() >= 2 && cell.starts_with('"') && cell.ends_with('"') &&
                         (all_are_quoted || absl::StrContains(cell, R"("")"));
  if (!is_quoted) return std::string(cell);
  return absl::StrReplaceAll(cell.substr(1, cell.size() - 2), {{R"("")", R"(")"}});
}

Names NamesOfTexts() {
  return Joined({{"reference", "pred_text"}, SpeechFields().text, SummaryFields().targets});
}

bool HasExtension(std::string_view path, std::string_view extension) {
  return absl::EndsWithIgnoreCase(absl::StripSuffix(path, ".gz"), extension);
}

bool HoldsRecords(const TextFile& file, const TextFields& fields) {
  constexpr int kMaxRows = 11;
  const Names columns = TextColumns(fields);
  const Names texts = Joined({{fields.text.empty() ? "text" : fields.text}, NamesOfTexts()});
  int rows = 0;
  for (const std::string& line : file.lines) {
    if (IsBlank(line)) continue;
    std::string_view start = absl::StripAsciiWhitespace(line);
    if (rows == 0) {
      const bool is_array = absl::ConsumePrefix(&start, "[");
      start = absl::StripLeadingAsciiWhitespace(start);
      if ((start.starts_with('{') && (start.size() == 1 || absl::StrContains(start, '"'))) ||
          (is_array && start.empty()))
        return true;
      if (IsIdHeader(line) && fields.text.empty() && !fields.needs_id)
        return HasExtension(file.path, ".csv");
    }
    // In a file that is not named as a table, a later line with two such words is just text.
    const bool is_named = HasExtension(file.path, ".csv") || HasExtension(file.path, ".tsv");
    if (CountColumnNames(line, texts) > 0) {
      const bool has_two = CountColumnNames(line, columns) > 1;
      if (has_two && (rows == 0 || is_named || absl::StrContains(line, '\t'))) return true;
      if (rows == 0 && (HasExtension(file.path, ".csv") || !fields.text.empty())) return true;
    }
    if (++rows == kMaxRows) break;
  }
  return HasExtension(file.path, ".json");
}

// Most lines end in ids that differ. The others are then reported.
bool LooksLikeTrn(const std::vector<std::string>& lines) {
  std::set<std::string_view> ids;
  size_t texts = 0;
  for (const std::string& line : lines) {
    if (IsBlank(line) || line.starts_with(";;")) continue;
    ++texts;
    const std::optional<std::string_view> id = TrnId(line);
    // A word such as (laughter) or (2019) is no id.
    if (id && !absl::StrContains(*id, ' ') && !std::ranges::all_of(*id, absl::ascii_isalpha) &&
        !std::ranges::all_of(*id, absl::ascii_isdigit)) {
      ids.insert(*id);
    }
  }
  return 5 * ids.size() > 4 * texts;
}

// One line may have a comma in its text. A comma on every line is more likely a further column.
bool HasThirdColumn(const std::vector<std::string>& lines) {
  const auto has_one = [](std::string_view line) {
    const size_t end = line.find_first_of(kCsvSeparators);
    if (end == std::string_view::npos) return IsBlank(line);
    bool is_quoted = false;
    return std::ranges::any_of(line.substr(end + 1), [&](char c) {
      is_quoted ^= c == '"';
      return c == line[end] && !is_quoted;
    });
  };
  return std::ranges::all_of(lines, has_one) && !std::ranges::all_of(lines, IsBlank);
}

absl::Status ParseTableLine(std::string_view line, bool at_tab, TextEntry& entry) {
  const auto [id, text] = IdAndText(line, at_tab);
  if (absl::StrContains(absl::StripAsciiWhitespace(text), '\t'))
    return BadInput("has more columns than an id and a text; a header would name them");
  entry.id = Unquoted(id, true);
  entry.texts.push_back(Unquoted(text, id.starts_with('"')));
  return absl::OkStatus();
}

}  // namespace

std::pair<std::string_view, std::string_view> IdAndText(std::string_view line, bool at_tab) {
  line = absl::StripLeadingAsciiWhitespace(line);
  size_t end = std::min({at_tab ? line.size() : line.find(' '), line.find('\t'), line.size()});
  // Such spaces as the no-break and the ideographic one end an id too.
  if (const auto words = Words(line.substr(0, end)); !at_tab && !words.empty())
    end = words[0].data() + words[0].size() - line.data();
  return {line.substr(0, end), line.substr(end)};
}

bool IsIdHeader(std::string_view line) {
  const auto [id, text] = IdAndText(line);
  const bool has_tab = text.starts_with('\t');
  if ((!has_tab && !absl::EqualsIgnoreCase(id, "id")) || CountWords(text) != 1 ||
      std::ranges::any_of(id, absl::ascii_isdigit))
    return false;
  static const absl::NoDestructor<Names> ids(Joined({IdNames(), SpeechFields().audio}));
  static const absl::NoDestructor<Names> texts(NamesOfTexts());
  const auto is_among = [](std::string_view cell, const Names& names) {
    return std::ranges::any_of(names,
                               [&](const std::string& name) { return NamesColumn(cell, name); });
  };
  return is_among(id, *ids) || (is_among(text, *texts) && !is_among(id, *texts));
}

bool HasSpacesInIds(const std::vector<std::string>& lines) {
  const auto count = [&](auto has) { return std::ranges::count_if(lines, has); };
  const auto has_spaced_id = [](std::string_view line) {
    const auto [id, text] = IdAndText(line, /*at_tab=*/true);
    return !IsBlank(text) && Words(id).size() > 1;
  };
  return 5 * count([](auto& line) { return absl::StrContains(line, '\t'); }) >
             4 * count(std::not_fn(IsBlank)) &&
         std::ranges::any_of(lines, has_spaced_id);
}

std::optional<std::string_view> TrnId(std::string_view line) {
  line = absl::StripTrailingAsciiWhitespace(line);
  const size_t open = line.rfind('(');
  if (open == std::string_view::npos || !line.ends_with(')')) return std::nullopt;
  return line.substr(open + 1, line.size() - open - 2);
}

absl::StatusOr<TextFile> TextFile::Read(const std::string& path, TextLayout layout,
                                        const TextFields& fields) {
  TextFile file{.path = path, .layout = layout};
  const bool may_be_corpus =
      fields.of_references && (layout == TextLayout::kAuto || layout == TextLayout::kRecords);
  if (IsParquetOrShards(path) || (may_be_corpus && NeedsSpeechReader(path))) {
    RETURN_IF_ERROR(ReadTextRecords(fields, file));
    return file;
  }
  // A corpus of two aligned files has its references in the second.
  const std::string targets = absl::StrCat(absl::StripSuffix(path, ".source"), ".target");
  if (may_be_corpus && (path.ends_with(".source") || !Exists(path)) && Exists(targets)) {
    std::cerr << absl::StrCat("note: the references are those in ", Printable(targets),
                              "; --input_format=lines takes --ref as it is\n");
    file.path = targets;
  }
  ASSIGN_OR_RETURN(file.lines, ReadLines(file.path, MaxLineBytes(path)));
  if (layout == TextLayout::kRecords ||
      (layout == TextLayout::kAuto && HoldsRecords(file, fields))) {
    RETURN_IF_ERROR(ReadTextRecords(fields, file));
  } else if (layout == TextLayout::kAuto && HasExtension(path, ".csv")) {
    if (HasThirdColumn(file.lines)) {
      return At(path, BadInput("seems to have more columns than an id and a text. Name them in a "
                               "header, or give --input_format=csv if the rest is all text"));
    }
    file.layout = TextLayout::kCsv;
  } else if (layout == TextLayout::kAuto &&
             (HasExtension(path, ".trn") || LooksLikeTrn(file.lines))) {
    file.layout = TextLayout::kTrn;
  }
  if (file.layout == TextLayout::kTrn || file.layout == TextLayout::kCsv)
    RETURN_IF_ERROR(file.ParseLines());
  return file;
}

absl::Status TextFile::ParseLines() {
  const bool at_tab = layout == TextLayout::kTable && HasSpacesInIds(lines);
  char separator = 0;
  entries.reserve(lines.size());
  // Each line is moved, so that the entries take its memory.
  for (int64_t number = 0; std::string& stored : std::exchange(lines, {})) {
    std::string line = std::move(stored);
    TextEntry entry{.line = ++number};
    const auto here = [&](const absl::Status& status) {
      return status.ok() ? status : At(absl::StrCat(path, ":", number), status);
    };
    if (layout == TextLayout::kLines) {
      entry.id = absl::StrCat(number);
      entry.texts.push_back(std::move(line));
    } else if (IsBlank(line) || (layout == TextLayout::kTrn && line.starts_with(";;"))) {
      continue;
    } else if (layout == TextLayout::kTrn) {
      const std::optional<std::string_view> id = TrnId(line);
      if (!id)
        return here(
            BadInput("does not end with an id in parentheses, as trn does (see --input_format)"));
      entry.id = *id;
      entry.texts.emplace_back(absl::StripAsciiWhitespace(line.substr(0, line.rfind('('))));
    } else if (layout == TextLayout::kCsv) {
      const size_t end = separator != 0 ? line.find(separator) : line.find_first_of(kCsvSeparators);
      if (end == std::string::npos) return here(BadInput("has no separator after its id"));
      separator = line[end];
      entry.id = Unquoted(line.substr(0, end), true);
      entry.texts.push_back(Unquoted(line.substr(end + 1), true));
      if (entry.id.empty() && line.find_first_not_of(separator) == std::string::npos) continue;
    } else {
      if (entries.empty() && IsIdHeader(line)) continue;
      RETURN_IF_ERROR(here(ParseTableLine(line, at_tab, entry)));
    }
    entries.push_back(std::move(entry));
  }
  return absl::OkStatus();
}

std::string TextFile::Describe() const {
  return absl::StrCat(path, " as ",
                      layout == TextLayout::kRecords ? "records (" + text_field + ")"
                      : layout == TextLayout::kTrn   ? "sclite's trn"
                      : layout == TextLayout::kLines ? "lines"
                                                     : "a table of ids and texts");
}

}  // namespace lockstep
