// Files of records with named fields: JSON Lines, a JSON array, or a CSV or TSV table.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <span>
#include <string>

#include "base/json.h"

namespace lockstep {

// Gets a record, or why it cannot be read, and the line on which it starts.
using RecordVisitor = absl::FunctionRef<void(const absl::StatusOr<Json>&, int64_t line)>;

// Tells the layouts apart by the file's first character. A table's header is the first row that
// names one of `columns`, in any letter case; its records have those columns alone, as strings.
// Fails only if the rest of the file cannot be read.
absl::Status ForEachRecord(const std::filesystem::path& path, std::span<const std::string> columns,
                           RecordVisitor visit);

}  // namespace lockstep
