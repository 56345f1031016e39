// Files of records with named fields: JSON Lines, a JSON array or object, or a CSV or TSV table.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

// Gets a record, or why it cannot be read, and the line on which it starts.
using RecordVisitor = absl::FunctionRef<void(const absl::StatusOr<Json>&, int64_t line)>;

// Tells the layouts apart by how the file starts. A table's header is the first row that names one
// of `columns`, in any letter case; its records have those columns alone, as strings. In one object
// whose values are the records, each gets its key as "id". Fails only if the rest of the file
// cannot be read.
absl::Status ForEachRecord(const std::filesystem::path& path, std::span<const std::string> columns,
                           RecordVisitor visit);

// In any letter case, and with spaces for underscores.
bool NamesColumn(std::string_view cell, std::string_view column);

// A row of a format in which quotes are plain text, and which starts with an id. Where the id is in
// quotes, or a cell has doubled ones within, a program has saved the file again with quoting.
std::vector<std::string> UnquotedCells(std::string_view line, char separator);

// The first line that is not blank, without the white space around it, and cut if it is long.
absl::StatusOr<std::string> FirstLine(const std::filesystem::path& path);

}  // namespace lockstep
