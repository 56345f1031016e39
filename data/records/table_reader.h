// CSV and TSV, as RFC 4180 and spreadsheets write them.
#pragma once

#include <string>
#include <vector>

#include "data/records/records.h"

namespace lockstep {

absl::Status RecordTooLong(int64_t first_line);

// Takes a table's lines in order, blank ones too. The header decides the separator: a comma, a
// semicolon, a tab or a bar. The arguments must outlive the reader.
class TableReader {
 public:
  TableReader(const std::string& file, std::span<const std::string> columns, RecordVisitor visit)
      : file_(file), columns_(columns), visit_(visit) {}

  absl::Status AddLine(std::string_view line, int64_t number);
  absl::Status Finish();
  // Says whether the opening lines had no header. Finish then gives the error again.
  bool lacks_header() const { return lacks_header_; }

 private:
  // Takes as the header the first of the opening lines that names two columns, or else the first
  // that names one. A title such as "Transcript" may so come before the header.
  absl::Status ChooseHeader();
  absl::Status AddRowLine(std::string_view line, int64_t number);
  absl::Status TrimRow();
  void VisitRow();

  const std::string& file_;
  std::span<const std::string> columns_;
  RecordVisitor visit_;
  std::vector<std::pair<std::string, int64_t>>
      opening_;  // Lines and numbers, until there is a header.
  int64_t opening_rows_ = 0;
  bool lacks_header_ = false;
  char separator_ = ',';
  bool has_quoting_ = true;
  std::vector<std::string> header_;
  size_t fewest_cells_ = SIZE_MAX;  // In a row so far.
  bool has_warned_ = false;

  std::vector<std::string> row_;
  int64_t first_line_ = 0;
  int64_t whole_lines_ = 0;  // Of the row's lines, those with as many tabs as the header.
  bool in_quotes_ = false;   // The row's last cell goes on in the next line.
};

}  // namespace lockstep
