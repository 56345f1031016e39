// Documents and their summaries as batches of tokens.
#pragma once

#include "data/corpora/summary_corpus.h"
#include "models/objectives/objective.h"
#include "models/summarization/summary_settings.h"

namespace lockstep {

struct SummaryBatch : Batch {
  std::vector<Tokens> sources;  // They have their special tokens.
  // The tokens are those of the first reference, or in training of one that is drawn for the epoch.
  std::vector<Target> targets;
  int end_token = kNoToken;  // It follows each target.
};

struct SummaryDatasetOptions {
  Split split;
  int64_t batch_tokens;
  Objectives objectives;
  bool already_checked = false;
  bool keeps_sources = false;  // The dataset and its targets then have the documents' texts.
};

// Unless `already_checked`, it reports how many texts were cut, and refuses training text that the
// tokenizer does not cover.
absl::StatusOr<std::unique_ptr<Dataset>> MakeSummaryDataset(SummaryCorpus corpus,
                                                            const Tokenizer& tokenizer,
                                                            const SummarySettings& settings,
                                                            SummaryDatasetOptions options);

}  // namespace lockstep
