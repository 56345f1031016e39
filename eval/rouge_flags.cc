#include "eval/rouge_flags.h"

#include <gflags/gflags.h>

#include "base/program/command_line.h"
#include "base/status.h"
#include "base/text/choice.h"

const lockstep::FlagGroup rouge_group("ROUGE");
DEFINE_string(rouge_tokenizer, "ascii",
              "ascii (as rouge-score), or unicode for text in any script.");
DEFINE_bool(rouge_stem, true, "Porter-stem English words for ROUGE.");
DEFINE_string(rouge_references, "best",
              "With several: best (for each ROUGE type), mean, or scitldr (all from the one with "
              "the best rouge1).");
DEFINE_string(
    rouge_sentences, "split",
    "rougeLsum's sentences: lines (as rouge-score), or split, which also cuts within lines.");

namespace lockstep {

absl::StatusOr<RougeOptions> RougeOptionsFromFlags() {
  RougeOptions options{.stem = FLAGS_rouge_stem};
  ASSIGN_OR_RETURN(options.tokenizer,
                   ParseChoice<RougeTokenizer>(
                       "--rouge_tokenizer", FLAGS_rouge_tokenizer,
                       {{"ascii", RougeTokenizer::kAscii}, {"unicode", RougeTokenizer::kUnicode}}));
  ASSIGN_OR_RETURN(options.references,
                   ParseChoice<RougeReferences>("--rouge_references", FLAGS_rouge_references,
                                                {{"best", RougeReferences::kBest},
                                                 {"mean", RougeReferences::kMean},
                                                 {"scitldr", RougeReferences::kBestRouge1}}));
  ASSIGN_OR_RETURN(options.split_sentences,
                   ParseChoice<bool>("--rouge_sentences", FLAGS_rouge_sentences,
                                     {{"lines", false}, {"split", true}}));
  return options;
}

}  // namespace lockstep
