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
#include "data/records/record_audit.h"

namespace lockstep {

struct Document {
  std::string id;
  std::string source;                   // It is not blank. All texts are in NFC.
  std::vector<std::string> references;  // None is blank. Line breaks are kept.
};

struct SummaryCorpus {
  std::string path;
  std::vector<Document> documents;  // There is at least one, unless `bad_record` is set.
  int64_t skipped = 0;
};

struct SummaryCorpusOptions {
  FieldNames fields;
  bool skip_bad_records = false;
  // If it is set, it says what else is wrong with a record.
  std::function<absl::Status(const Document&)> check;
  Slice slice;
  // If it is set, it gets each document and summary outside the slice.
  std::function<void(const std::string&)> other_text;
  BadRecordVisitor bad_record = nullptr;  // If it is set, bad records go to it and are no error.
};

// Each document gets at least one reference.
absl::StatusOr<SummaryCorpus> ReadSummaryCorpus(const std::filesystem::path& path,
                                                const SummaryCorpusOptions& options);

// Reads documents without references. Parquet, shards and a file with a corpus's extension give the
// sources of their records. Any other file, or standard input as "-", is one document, or with
// `each_line` one for each line.
absl::StatusOr<SummaryCorpus> ReadDocuments(std::span<const std::string> files, bool each_line,
                                            const SummaryCorpusOptions& options);

}  // namespace lockstep
