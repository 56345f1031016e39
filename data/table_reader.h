// CSV and TSV, as RFC 4180 and spreadsheets write them.
#pragma once

#include <string>
#include <vector>

#include "data/records.h"

namespace lockstep {

absl::Status RecordTooLong(int64_t first_line);

// Takes a table's lines in order, blank ones too. The header decides the separator: a comma, a
// semicolon, a tab or a bar. The arguments must outlive the reader.
class TableReader {
 public:
  TableReader(std::span<const std::string> columns, RecordVisitor visit)
      : columns_(columns), visit_(visit) {}

  absl::Status AddLine(std::string_view line, int64_t number);
  absl::Status Finish() const;

 private:
  // Sets the separator and the header if `line` names a known column.
  void TryHeader(std::string_view line);
  absl::Status NoHeader() const;
  void VisitRow();

  std::span<const std::string> columns_;
  RecordVisitor visit_;
  char separator_ = ',';
  bool has_quoting_ = true;
  int rows_before_header_ = 0;
  std::vector<std::string> header_;  // Empty names for unknown columns.

  std::vector<std::string> row_;
  int64_t first_line_ = 0;
  int64_t whole_lines_ = 0;  // Of the row's lines, those with as many tabs as the header.
  bool in_quotes_ = false;   // The row's last cell goes on in the next line.
};

}  // namespace lockstep
