#include "data/records/table_reader.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_join.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <iostream>

#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"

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

struct Header {
  char separator = ',';
  std::vector<std::string> names;  // Those of known columns are spelled as the caller does.
  int known = 0;
};

// Splits the line with the separator that gives the most known columns.
Header AsHeader(std::string_view line, std::span<const std::string> columns) {
  Header best;
  for (const char separator : {',', '\t', ';', '|'}) {
    Header header{.separator = separator};
    if (!AddCells(line, separator, /*in_quotes=*/false, header.names).ok()) continue;
    for (std::string& name : header.names) {
      const auto column = std::ranges::find_if(
          columns, [&](const std::string& wanted) { return NamesColumn(name, wanted); });
      header.known += column != columns.end() ? 1 : 0;
      name = column != columns.end() ? *column : std::string(absl::StripAsciiWhitespace(name));
    }
    if (header.known > best.known) best = std::move(header);
  }
  return best;
}

}  // namespace

int CountColumnNames(std::string_view line, std::span<const std::string> names) {
  return AsHeader(line, names).known;
}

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
  if (!header_.empty()) return AddRowLine(line, number);
  if (IsBlank(line) && opening_.empty()) return absl::OkStatus();
  constexpr size_t kMaxOpeningLines = 1000;
  opening_.emplace_back(line, number);
  opening_rows_ += IsBlank(line) ? 0 : 1;
  const bool is_settled = opening_rows_ > kMaxRowsBeforeHeader ||
                          opening_.size() > kMaxOpeningLines ||
                          CountColumnNames(line, columns_) > 1;
  return is_settled ? ChooseHeader() : absl::OkStatus();
}

absl::Status TableReader::ChooseHeader() {
  const auto line = std::ranges::max_element(
      opening_, {}, [&](const auto& opening) { return CountColumnNames(opening.first, columns_); });
  Header header = AsHeader(line->first, columns_);
  if (header.known == 0) {
    lacks_header_ = true;
    return BadInput("not JSON, nor a table whose header has a known column. Line ", line->second,
                    " is ", Quoted(line->first),
                    "; if that is the header, name its columns with --source_field and "
                    "--target_field. The known columns are ",
                    absl::StrJoin(columns_, ", "));
  }
  for (const std::string& name : columns_) {
    if (std::ranges::count(header.names, name) > 1)
      return BadInput("the header has the column ", Quoted(name), " twice");
  }
  separator_ = header.separator;
  header_ = std::move(header.names);
  // Common Voice.
  has_quoting_ = separator_ != '\t' || absl::StrContains(line->first, '"') ||
                 std::ranges::count(header_, "path") == 0 ||
                 std::ranges::count(header_, "sentence") == 0;
  for (const auto& [text, number] : std::span(line + 1, opening_.end()))
    RETURN_IF_ERROR(AddRowLine(text, number));
  opening_.clear();
  return absl::OkStatus();
}

absl::Status TableReader::AddRowLine(std::string_view line, int64_t number) {
  if (!in_quotes_ && IsBlank(line)) return absl::OkStatus();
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

absl::Status TableReader::Finish() {
  if (header_.empty()) RETURN_IF_ERROR(ChooseHeader());
  if (in_quotes_) return BadInput("a quote in the row from line ", first_line_, " is never closed");
  return absl::OkStatus();
}

// Drops spare empty cells from the row's end, and checks that it then fits the header.
absl::Status TableReader::TrimRow() {
  // Many TSV files have no quoting, and a text there may begin with a quote.
  if (whole_lines_ > 1 && header_.size() > 1) {
    return BadInput(
        "a quote joins ", whole_lines_,
        " lines that each look like a row; put the cell in quotes and double those within it");
  }
  const size_t cells = row_.size();
  // Some programs end every row with a separator. But a separator within a text pushes an empty
  // last cell out too, and the rest of the text is lost. In Common Voice that moves the votes as
  // well.
  fewest_cells_ = std::min(fewest_cells_, std::max(cells, header_.size()));
  const size_t votes = std::ranges::find(header_, "up_votes") - header_.begin();
  const bool has_moved_votes = votes < std::min(cells, header_.size()) &&
                               (row_[votes].empty() || !absl::ascii_isdigit(row_[votes][0]));
  const bool has_spare_cells = cells > fewest_cells_ || (cells > header_.size() && has_moved_votes);
  while (row_.size() > header_.size() && IsBlank(row_.back())) row_.pop_back();
  if (row_.size() != header_.size() ||
      (has_spare_cells && !has_quoting_ && header_.back() != "sentence")) {
    return BadInput("the row has ", cells, " cells and the header ", header_.size(), "; ",
                    has_quoting_ ? "a cell that holds the separator or a line break needs quotes"
                                 : "a sentence may hold no tab or line break");
  }
  if (has_spare_cells && !std::exchange(has_warned_, true)) {
    std::cerr << absl::StrCat("warning: ", Printable(file_), ":", first_line_,
                              ": the row has more cells than the header and an earlier row; if a "
                              "text holds the separator, it is cut there unless it is in quotes\n");
  }
  return absl::OkStatus();
}

void TableReader::VisitRow() {
  // Spreadsheets write an empty row as separators.
  if (std::ranges::all_of(row_, IsBlank)) return;
  if (const absl::Status status = TrimRow(); !status.ok()) {
    visit_(status, file_, first_line_);
    return;
  }
  Json::object_t record;
  record.reserve(row_.size());
  for (size_t i = 0; i < row_.size(); ++i) {
    // Appending looks for no earlier key, which would take long in a wide table.
    if (!header_[i].empty()) record.emplace_back(header_[i], absl::StripAsciiWhitespace(row_[i]));
  }
  visit_(Json(std::move(record)), file_, first_line_);
}

}  // namespace lockstep
