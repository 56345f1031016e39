// Lines, tables, JSON and Parquet, as summary corpora and as texts to score.

#include "data/corpora/summary_corpus.h"
#include "eval/scoring/text_pairs.h"
#include "tools/fuzz/fuzzer.h"

namespace lockstep {

void Fuzz(const std::filesystem::path&, std::span<const std::filesystem::path> files) {
  ReadSummaryCorpus(files[0], {.skip_bad_records = true, .slice = {.already_checked = true}})
      .IgnoreError();
  ReadTextPairs(files.front(), files.back()).IgnoreError();
}

}  // namespace lockstep
