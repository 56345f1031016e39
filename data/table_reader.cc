#include "data/table_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/lines.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

// Title rows, and Excel's "sep=;".
constexpr int kMaxRowsBeforeHeader = 10;

// Moves a quoted cell's text from `rest` to `cell`, and says whether its closing quote came.
bool TakeQuoted(std::string_view& rest, std::string& cell) {
  for (size_t quote = rest.find('"'); quote != std::string_view::npos; quote = rest.find('"')) {
    cell += rest.substr(0, quote);
    rest.remove_prefix(quote + 1);
    if (!rest.starts_with('"')) return true;
    cell += '"';
    rest.remove_prefix(1);
  }
  cell += std::exchange(rest, "");
  return false;
}

// Adds a line's cells to `row`, and returns whether the last is still in quotes.
absl::StatusOr<bool> AddCells(std::string_view rest, char separator, bool in_quotes,
                              std::vector<std::string>& row) {
  const auto up_to_separator = [&](std::string_view text) {
    return text.substr(0, text.find(separator));
  };
  for (;; in_quotes = false) {
    const std::string_view start = rest;
    const size_t first = rest.find_first_not_of(' ');
    const bool opens = !in_quotes && first != std::string_view::npos && rest[first] == '"';
    std::string& cell = in_quotes ? row.back() += '\n' : row.emplace_back();
    if (opens) rest.remove_prefix(first + 1);
    if ((opens || in_quotes) && !TakeQuoted(rest, cell)) return true;
    const bool text_follows = !IsBlank(up_to_separator(rest));
    if (in_quotes && text_follows) return BadInput("text follows a closing quote");
    // In `"Yes," he said`, the quotes are part of the text.
    if (!in_quotes && (!opens || text_follows)) cell = up_to_separator(rest = start);
    const size_t next = rest.find(separator);
    if (next == std::string_view::npos) return false;
    rest.remove_prefix(next + 1);
  }
}

}  // namespace

bool NamesColumn(std::string_view cell, std::string_view column) {
  return std::ranges::equal(absl::StripAsciiWhitespace(cell), column, [](char a, char b) {
    return absl::ascii_tolower(a) == absl::ascii_tolower(b) || (a == ' ' && b == '_');
  });
}

std::vector<std::string> UnquotedCells(std::string_view line, char separator) {
  std::vector<std::string> cells = absl::StrSplit(line, separator);
  for (const bool all_are_quoted = line.starts_with('"'); std::string& cell : cells) {
    std::string_view rest = cell;
    std::string inner;
    if (absl::ConsumePrefix(&rest, "\"") && TakeQuoted(rest, inner) && IsBlank(rest) &&
        (all_are_quoted || absl::StrContains(inner, '"'))) {
      cell = inner;
    }
  }
  return cells;
}

absl::Status RecordTooLong(int64_t first_line) {
  return BadInput("the record from line ", first_line, " is longer than the limit of ",
                  kMaxLineBytes, " bytes");
}

absl::Status TableReader::AddLine(std::string_view line, int64_t number) {
  if (!in_quotes_ && IsBlank(line)) return absl::OkStatus();
  if (header_.empty()) {
    TryHeader(line);
    for (const std::string& name : header_) {
      if (!name.empty() && std::ranges::count(header_, name) > 1) {
        return BadInput("the header has the column ", Quoted(name), " twice");
      }
    }
    return header_.empty() && ++rows_before_header_ > kMaxRowsBeforeHeader ? NoHeader()
                                                                           : absl::OkStatus();
  }
  if (!in_quotes_) {
    row_.clear();
    first_line_ = number;
    whole_lines_ = 0;
  }
  if (!has_quoting_) {
    row_ = UnquotedCells(line, separator_);
    VisitRow();
    return absl::OkStatus();
  }
  if (separator_ == '\t' && std::ranges::count(line, '\t') + 1 == std::ssize(header_))
    ++whole_lines_;
  ASSIGN_OR_RETURN(in_quotes_, At(absl::StrCat("in the row from line ", first_line_),
                                  AddCells(line, separator_, in_quotes_, row_)));
  if (!in_quotes_) VisitRow();
  return std::ssize(row_.back()) > kMaxLineBytes ? RecordTooLong(first_line_) : absl::OkStatus();
}

absl::Status TableReader::Finish() const {
  if (header_.empty()) return NoHeader();
  if (in_quotes_) return BadInput("a quote in the row from line ", first_line_, " is never closed");
  return absl::OkStatus();
}

void TableReader::TryHeader(std::string_view line) {
  int most_known = 0;
  for (const char separator : {',', '\t', ';', '|'}) {
    std::vector<std::string> names;
    if (!AddCells(line, separator, /*in_quotes=*/false, names).ok()) continue;
    int known = 0;
    for (std::string& name : names) {
      const auto column = std::ranges::find_if(
          columns_, [&](const std::string& wanted) { return NamesColumn(name, wanted); });
      known += column != columns_.end() ? 1 : 0;
      name = column != columns_.end() ? *column : "";
    }
    if (known <= most_known) continue;
    most_known = known;
    separator_ = separator;
    header_ = std::move(names);
  }
  // Common Voice.
  has_quoting_ = separator_ != '\t' || absl::StrContains(line, '"') ||
                 std::ranges::count(header_, "path") == 0 ||
                 std::ranges::count(header_, "sentence") == 0;
}

absl::Status TableReader::NoHeader() const {
  return BadInput("not JSON, nor a table whose header has any of the columns ",
                  absl::StrJoin(columns_, ", "));
}

void TableReader::VisitRow() {
  // Spreadsheets write an empty row as separators.
  if (std::ranges::all_of(row_, IsBlank)) return;
  // Many TSV files have no quoting, and a text there may begin with a quote.
  if (whole_lines_ > 1 && header_.size() > 1) {
    visit_(BadInput("a quote joins ", whole_lines_,
                    " lines that each look like a row; put the cell in "
                    "quotes and double those within it"),
           first_line_);
    return;
  }
  while (row_.size() > header_.size() && IsBlank(row_.back())) row_.pop_back();
  if (row_.size() != header_.size()) {
    visit_(BadInput("the row has ", row_.size(), " cells and the header ", header_.size(),
                    "; a cell that holds the separator or a line break needs quotes"),
           first_line_);
    return;
  }
  Json record = Json::object();
  for (size_t i = 0; i < row_.size(); ++i) {
    if (!header_[i].empty()) record[header_[i]] = absl::StripAsciiWhitespace(row_[i]);
  }
  visit_(record, first_line_);
}

}  // namespace lockstep
