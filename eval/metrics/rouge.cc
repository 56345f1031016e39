#include "eval/metrics/rouge.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/str_cat.h>
#include <absl/strings/str_split.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "eval/metrics/sentences.h"

namespace lockstep {
namespace {

// Equal words have equal numbers, which count up from 0.
using Tokens = std::span<const uint32_t>;
using Lexicon = absl::flat_hash_map<std::string, uint32_t>;

struct Text {
  Text(std::string_view text, const RougeOptions& options, Lexicon& lexicon) {
    const std::vector<std::string_view> pieces =
        options.split_sentences ? SplitSentences(text) : absl::StrSplit(text, '\n');
    for (const std::string_view piece : pieces) {
      ForEachRougeToken(piece, options.tokenizer, options.stem, [&](const std::string& token) {
        tokens.push_back(lexicon.try_emplace(token, lexicon.size()).first->second);
      });
      if (tokens.size() > bounds.back()) bounds.push_back(tokens.size());
    }
  }
  size_t sentences() const { return bounds.size() - 1; }
  Tokens Sentence(size_t i) const {
    return Tokens(tokens).subspan(bounds[i], bounds[i + 1] - bounds[i]);
  }

  std::vector<uint32_t> tokens;
  std::vector<size_t> bounds = {0};
};

Overlap OverlapOf(size_t hits, size_t reference, size_t hypothesis) {
  if (hits == 0) return {};
  const double precision = static_cast<double>(hits) / hypothesis;
  const double recall = static_cast<double>(hits) / reference;
  return {precision, recall, 2 * precision * recall / (precision + recall)};
}

// Counts the tokens of `candidates`, each at most as often as `hypothesis` has it.
size_t ClippedHits(Tokens candidates, Tokens hypothesis, size_t words) {
  std::vector<int> left(words);
  for (const uint32_t token : hypothesis) ++left[token];
  return std::ranges::count_if(candidates, [&](uint32_t token) { return left[token]-- > 0; });
}

Overlap BigramOverlap(Tokens reference, Tokens hypothesis) {
  const auto sorted_bigrams = [](Tokens tokens) {
    std::vector<uint64_t> bigrams;
    bigrams.reserve(tokens.size());
    for (size_t i = 1; i < tokens.size(); ++i)
      bigrams.push_back(uint64_t{tokens[i - 1]} << 32 | tokens[i]);
    std::ranges::sort(bigrams);
    return bigrams;
  };
  const std::vector<uint64_t> wanted = sorted_bigrams(reference);
  const std::vector<uint64_t> given = sorted_bigrams(hypothesis);
  std::vector<uint64_t> common;
  std::ranges::set_intersection(wanted, given, std::back_inserter(common));
  return OverlapOf(common.size(), wanted.size(), given.size());
}

// Longest common subsequences with one reference, 64 of its places at a time (Hyyrö 2004).
class Subsequences {
 public:
  Subsequences(Tokens reference, size_t words)
      : reference_(reference), width_((reference.size() + 63) / 64), places_(words * width_) {
    for (size_t i = 0; i < reference.size(); ++i) {
      places_[reference[i] * width_ + i / 64] |= uint64_t{1} << i % 64;
    }
  }

  size_t Length(Tokens hypothesis) {
    Fill(hypothesis);
    size_t length = 0;
    for (const uint64_t bits : std::span(columns_).last(width_)) length += std::popcount(~bits);
    return length;
  }

  // Marks the reference's places of one of them. Which one matters, so ties go as in rouge-score.
  void Mark(Tokens hypothesis, std::vector<bool>& marks) {
    Fill(hypothesis);
    for (size_t i = reference_.size(), j = hypothesis.size(); i > 0 && j > 0;) {
      if (reference_[i - 1] == hypothesis[j - 1]) {
        marks[--i] = true;
        --j;
      } else if ((columns_[j * width_ + (i - 1) / 64] >> (i - 1) % 64 & 1) == 0) {
        --j;
      } else {
        --i;
      }
    }
  }

 private:
  // Bit i of column j is 0 if reference[i] lengthens the match with hypothesis[0, j).
  void Fill(Tokens hypothesis) {
    columns_.assign((hypothesis.size() + 1) * width_, ~uint64_t{0});
    for (size_t j = 0; j < hypothesis.size(); ++j) {
      __uint128_t sum = 0;
      for (size_t word = 0; word < width_; ++word) {
        const uint64_t before = columns_[j * width_ + word];
        const uint64_t matches = places_[hypothesis[j] * width_ + word];
        sum = (sum >> 64) + before + (before & matches);
        columns_[(j + 1) * width_ + word] = static_cast<uint64_t>(sum) | (before & ~matches);
      }
    }
  }

  Tokens reference_;
  size_t width_;
  std::vector<uint64_t> places_;  // Of each word in the reference.
  std::vector<uint64_t> columns_;
};

// The union, for each sentence of the reference, of its matches with the hypothesis's sentences.
size_t SummaryLevelHits(const Text& reference, const Text& hypothesis, size_t words) {
  std::vector<uint32_t> matched;
  for (size_t r = 0; r < reference.sentences(); ++r) {
    const Tokens sentence = reference.Sentence(r);
    Subsequences subsequences(sentence, words);
    std::vector<bool> marks(sentence.size());
    for (size_t h = 0; h < hypothesis.sentences(); ++h)
      subsequences.Mark(hypothesis.Sentence(h), marks);
    for (size_t i = 0; i < sentence.size(); ++i) {
      if (marks[i]) matched.push_back(sentence[i]);
    }
  }
  return ClippedHits(matched, hypothesis.tokens, words);
}

RougeScores Compare(const Text& reference, const Text& hypothesis, size_t words) {
  const auto overlap = [&](size_t hits) {
    return OverlapOf(hits, reference.tokens.size(), hypothesis.tokens.size());
  };
  const size_t longest = Subsequences(reference.tokens, words).Length(hypothesis.tokens);
  const bool single = reference.sentences() <= 1 && hypothesis.sentences() <= 1;
  return {overlap(ClippedHits(reference.tokens, hypothesis.tokens, words)),
          BigramOverlap(reference.tokens, hypothesis.tokens), overlap(longest),
          overlap(single ? longest : SummaryLevelHits(reference, hypothesis, words))};
}

}  // namespace

std::string RougeOptions::Describe() const {
  constexpr std::string_view kRules[] = {"best", "mean", "scitldr"};
  return absl::StrCat(
      "tokenizer=", tokenizer == RougeTokenizer::kAscii ? "ascii" : "unicode",
      " stem=", stem ? "true" : "false", " references=", kRules[static_cast<int>(references)],
      " sentences=", split_sentences ? absl::StrCat("split(", kSentenceSplitter, ")") : "lines");
}

RougeScores Rouge(std::span<const std::string> references, std::string_view hypothesis,
                  const RougeOptions& options) {
  Lexicon lexicon(/*bucket_count=*/100);
  const Text given(hypothesis, options, lexicon);
  RougeScores result;
  for (const std::string& reference : references) {
    const Text wanted(reference, options, lexicon);
    const RougeScores scores = Compare(wanted, given, lexicon.size());
    if (options.references == RougeReferences::kBestRouge1) {
      if (scores[0].f1 > result[0].f1) result = scores;
      continue;
    }
    for (size_t type = 0; type < scores.size(); ++type) {
      if (options.references == RougeReferences::kMean) {
        for (const auto part : {&Overlap::precision, &Overlap::recall, &Overlap::f1}) {
          result[type].*part += scores[type].*part / references.size();
        }
      } else if (scores[type].f1 > result[type].f1) {
        result[type] = scores[type];
      }
    }
  }
  return result;
}

}  // namespace lockstep
