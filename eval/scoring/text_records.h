// The ids and texts of records, found as `train` and `evaluate` find them.
#pragma once

#include "eval/scoring/text_file.h"

namespace lockstep {

// The fields that may hold an id.
Names IdNames();

// The columns by which the header of a table is known.
Names TextColumns(const TextFields& fields);

// Fills the file's entries from its waiting lines, or without any from its path.
absl::Status ReadTextRecords(const TextFields& fields, TextFile& file);

}  // namespace lockstep
