// Documents with their reference summaries. docs/summarization.md lists the formats.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "data/batching/slice.h"
#include "data/records/field_names.h"

namespace lockstep {

struct Document {
  std::string id;
  std::string source;                   // Not blank. Both are in NFC.
  std::vector<std::string> references;  // None is blank. Line breaks are kept.
};

struct SummaryCorpus {
  std::string path;
  std::vector<Document> documents;  // At least one.
  int64_t skipped = 0;
};

struct SummaryCorpusOptions {
  FieldNames fields;
  bool skip_bad_records = false;
  // A further reason for which a record may be bad.
  std::function<absl::Status(const Document&)> check;
  Slice slice;
  // If set, gets each document and summary outside the slice.
  std::function<void(const std::string&)> other_text;
};

// Each document gets at least one reference.
absl::StatusOr<SummaryCorpus> ReadSummaryCorpus(const std::filesystem::path& path,
                                                const SummaryCorpusOptions& options);

// Documents without references. Parquet, shards and a file with a corpus's extension give the
// sources of their records. Any other file, or standard input as "-", is one document, or one for
// each line if `each_line`.
absl::StatusOr<SummaryCorpus> ReadDocuments(std::span<const std::string> files, bool each_line,
                                            const SummaryCorpusOptions& options);

}  // namespace lockstep
