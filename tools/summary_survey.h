// What //tools:check_data finds in corpora of documents with their summaries.
#pragma once

#include <string>

#include "base/json.h"
#include "data/corpora/summary_corpus.h"

namespace lockstep {

class SummarySurvey {
 public:
  // `problem` hears of each bad record, and `warn` of usable records that look wrong.
  static SummarySurvey Of(const std::string& path, const FieldNames& fields,
                          const BadRecordVisitor& problem, const BadRecordVisitor& warn);

  int64_t problems() const { return corpus_.skipped; }
  int64_t size() const { return std::ssize(corpus_.documents); }

  // Prints each record as it was read, in JSON Lines.
  void PrintRecords() const;

  Json ToJson() const;
  // Says how many of its records have a document or a summary in common with `other`.
  Json Overlap(const SummarySurvey& other) const;

  static std::string AsText(const Json& survey);
  static std::string OverlapAsText(const Json& overlap);

 private:
  SummaryCorpus corpus_;
};

}  // namespace lockstep
