// One file of texts to score, in any of the layouts of docs/scoring.md.
#pragma once

#include <absl/status/statusor.h>

#include <optional>
#include <string>
#include <vector>

#include "data/records/field_names.h"

namespace lockstep {

enum class TextLayout {
  kAuto,
  kRecords,  // With named fields: JSON, Parquet, a table with a header, or any other corpus.
  kTable,    // An id, white space and the text on each line.
  kCsv,      // An id, a comma, a semicolon or a bar, and the text on each line.
  kTrn,      // As sclite reads it: a text and its id in parentheses on each line.
  kLines,    // A text on each line, matched by its place.
};

struct TextEntry {
  std::string id;
  std::vector<std::string> other_ids;  // Of a record: from its further fields that could be ids.
  std::vector<std::string> texts;
  int64_t line = 0;
  std::vector<std::string> own_references;  // As `evaluate` writes them beside its texts.
};

// Which fields of records to read.
struct TextFields {
  bool of_references = false;
  bool for_rouge = false;
  std::string text;  // As a flag names them, or empty.
  std::string id;
  bool needs_id = false;  // Otherwise a record without the field `id` has the usual ones.
};

struct TextFile {
  // Reads records at once. With kAuto the lines of any other file wait for ParseLines, since their
  // layout depends on the other file too.
  static absl::StatusOr<TextFile> Read(const std::string& path, TextLayout layout,
                                       const TextFields& fields);

  // Turns the waiting lines into entries, as `layout` says.
  absl::Status ParseLines();

  // "a.txt as lines"
  std::string Describe() const;

  std::string path;
  TextLayout layout = TextLayout::kAuto;
  std::vector<std::string> lines;
  std::vector<TextEntry> entries;

  // These describe the first record.
  std::string text_field;
  Names other_text_fields;
  bool has_ids = true;             // Otherwise an entry's id is its number.
  bool may_pair_by_place = false;  // It has no field that is certainly an id.
};

// Splits a line of a table at its first tab, if `at_tab` and it has one, or else at white space.
std::pair<std::string_view, std::string_view> IdAndText(std::string_view line, bool at_tab = false);

// Whether the line is the header of two columns, an id and a text.
bool IsIdHeader(std::string_view line);

// Whether most lines have a tab, and some a space in the id before it.
bool HasSpacesInIds(const std::vector<std::string>& lines);

// The id in parentheses at the end of a line.
std::optional<std::string_view> TrnId(std::string_view line);

}  // namespace lockstep
