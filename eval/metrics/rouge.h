// ROUGE (Lin 2004), as Google's rouge-score computes it.
#pragma once

#include <array>
#include <span>
#include <string>
#include <string_view>

#include "base/setting.h"
#include "eval/metrics/rouge_tokens.h"

namespace lockstep {

inline constexpr std::array<std::string_view, 4> kRougeTypes = {"rouge1", "rouge2", "rougeL",
                                                                "rougeLsum"};

enum class RougeReferences {
  kBest,        // Each type takes the reference with the best F1.
  kMean,        // Each type takes the mean over the references.
  kBestRouge1,  // All types take the reference with the best rouge1, as in SciTLDR.
};

struct RougeOptions {
  RougeTokenizer tokenizer = RougeTokenizer::kAscii;
  bool stem = true;
  RougeReferences references = RougeReferences::kBest;
  // Without this, rougeLsum's sentences are a text's lines. With it, they are what SplitSentences
  // finds.
  bool split_sentences = false;

  // Returns a line such as "tokenizer=ascii stem=true references=best sentences=lines".
  std::string Describe() const;

  SettingGroup Settings() {
    using enum RougeReferences;
    return {"ROUGE",
            {{"rouge_tokenizer",
              OneOf(tokenizer,
                    {{"ascii", RougeTokenizer::kAscii}, {"unicode", RougeTokenizer::kUnicode}}),
              "ascii (as rouge-score), or unicode for text in any script."},
             {"rouge_stem", stem, "Porter-stem English words for ROUGE."},
             {"rouge_references",
              OneOf(references, {{"best", kBest}, {"mean", kMean}, {"scitldr", kBestRouge1}}),
              "With several: best (for each ROUGE type), mean, or scitldr (all from the one with "
              "the best rouge1)."},
             {"rouge_sentences", OneOf(split_sentences, {{"lines", false}, {"split", true}}),
              "rougeLsum's sentences: lines (as rouge-score), or split, which also cuts within "
              "lines."}}};
  }
};

// Each value is from 0 to 1.
struct Overlap {
  double precision = 0;
  double recall = 0;
  double f1 = 0;
};

// The scores are in the order of kRougeTypes.
using RougeScores = std::array<Overlap, kRougeTypes.size()>;

// There must be at least one reference.
RougeScores Rouge(std::span<const std::string> references, std::string_view hypothesis,
                  const RougeOptions& options = {});

}  // namespace lockstep
