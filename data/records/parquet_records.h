// The rows of a Parquet file as records.
#pragma once

#include "data/records/records.h"

namespace lockstep {

// Whether it is a regular file that starts as Parquet does.
bool IsParquet(const std::filesystem::path& path);

// As ForEachRecord. It reads the wanted columns, and any others that hold a number.
absl::Status ForEachParquetRecord(const std::string& path, const WantedFields& wanted,
                                  RecordVisitor visit);

}  // namespace lockstep
