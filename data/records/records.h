// The one reader of records with named fields: JSON Lines, a JSON array or object, a CSV or TSV
// table, or Parquet.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/text/lines.h"

namespace lockstep {

// Gets a record, or why it cannot be read, with its file and the line on which it starts. In
// Parquet that is its row, from 1.
using RecordVisitor =
    absl::FunctionRef<void(const absl::StatusOr<Json>&, const std::string& file, int64_t line)>;

struct WantedFields {
  // A column of a table or of Parquet is renamed to the name in this list that it matches, in any
  // letter case. The header of a table is the row that has some of these names. Other fields may be
  // left out.
  std::span<const std::string> names;
  // Under these of the names, Parquet may embed a file. A record then has an object there, whose
  // "bytes" say where the file lies: {"file": ..., "offset": ..., "size": ...}.
  std::span<const std::string> embedded = {};
  bool with_all_texts = false;  // Then no field with a text is left out.
};

// `path` is a file, whose layout shows in how it starts, or else a set of shards (see ShardsOf). In
// one object whose values are the records, each gets its key as "id". Fails only if the rest of the
// records cannot be read.
absl::Status ForEachRecord(const std::filesystem::path& path, const WantedFields& wanted,
                           RecordVisitor visit);

// The same for the lines of a text file, which `for_each_line` visits in order, blank ones too.
using LineVisitor = absl::FunctionRef<absl::Status(std::string_view line, int64_t number)>;
absl::Status ForEachRecordInLines(const std::string& file,
                                  absl::FunctionRef<absl::Status(LineVisitor)> for_each_line,
                                  std::span<const std::string> names, RecordVisitor visit);

// The limit for a line of that file, which is higher where it may hold a whole JSON array.
int64_t MaxLineBytes(const std::filesystem::path& path);

// Returns the Parquet files of a folder, or the files that a pattern such as "train-*.parquet"
// matches, in the order of their names. For anything else it returns none.
absl::StatusOr<std::vector<std::string>> ShardsOf(const std::filesystem::path& path);

// Says whether `path` is a Parquet file, a folder with such files, or a pattern.
bool IsParquetOrShards(const std::filesystem::path& path);

// Says whether the cell names the column, in any letter case and with spaces for underscores.
bool NamesColumn(std::string_view cell, std::string_view column);

// Counts the names that a line has as cells, under whichever separator gives the most.
int CountColumnNames(std::string_view line, std::span<const std::string> names);

// A row of a format in which quotes are plain text, and which starts with an id. Where the id is in
// quotes, or a cell has doubled ones within, a program has saved the file again with quoting.
std::vector<std::string> UnquotedCells(std::string_view line, char separator);

// Returns the first line that is not blank, without the white space around it, and cut if it is
// long.
absl::StatusOr<std::string> FirstLine(const std::filesystem::path& path);

}  // namespace lockstep
