// Documents and their summaries as batches of tokens.
#pragma once

#include <memory>
#include <vector>

#include "data/corpora/summary_corpus.h"
#include "models/summarization/settings.h"
#include "models/summarization/t5/t5.h"
#include "models/summarization/t5/t5_tokenizer.h"
#include "models/task.h"

namespace lockstep {

struct SummaryBatch : Batch {
  std::vector<Tokens> sources;
  // Of one reference for each source: the first, or in training one drawn for the epoch. Empty
  // for documents without references.
  std::vector<Tokens> targets;
  std::vector<std::vector<std::string>> references;
  std::vector<RandomKey> sampling_keys;
};

struct SummaryDatasetOptions {
  Split split;
  int64_t batch_tokens;  // The budget of a batch.
  // The terms' counts for a batch of so many sources and target tokens.
  std::function<std::vector<int64_t>(int64_t sources, int64_t target_tokens)> counts;
  bool already_checked = false;
};

// Unless `already_checked`, it reports how many texts were cut, and refuses a training text that
// the tokenizer does not cover.
absl::StatusOr<std::unique_ptr<Dataset>> MakeSummaryDataset(SummaryCorpus corpus,
                                                            const T5Tokenizer& tokenizer,
                                                            const SummarySettings& settings,
                                                            SummaryDatasetOptions options);

}  // namespace lockstep
