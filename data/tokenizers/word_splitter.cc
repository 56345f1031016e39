#include "data/tokenizers/word_splitter.h"

#include <absl/strings/str_replace.h>
#include <glog/logging.h>

#include "base/status.h"

namespace lockstep {
namespace {

// GPT-2's rule.
constexpr std::string_view kWords =
    R"('s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";

// Llama 3 takes up to three digits together, and Qwen takes one. Other patterns are refused, since
// ICU may read them differently, or take very long over a text.
bool IsKnownSplit(const Json& step) {
  const auto with_digits = [](std::string_view digits) {
    return Json{
        {"Regex", absl::StrCat(R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|)", digits,
                               R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)")}};
  };
  const Json pattern = step.value("pattern", Json());
  return (pattern == with_digits(R"(\p{N})") || pattern == with_digits(R"(\p{N}{1,3})")) &&
         step.value("behavior", Json()) == "Isolated" && step.value("invert", Json()) != true;
}

// Hugging Face's tokenizers knows the letters and digits of Unicode 16 in that rule, and the digits
// of Unicode 17 in the step Digits. Naming those versions also keeps a text's tokens the same when
// ICU learns new characters.
constexpr std::string_view kDigit = R"([\p{N}&&\p{Age=17.0}])";

std::string InUnicode16(std::string_view pattern) {
  return absl::StrReplaceAll(pattern, {{R"(\p{L})", R"([\p{L}&&\p{Age=16.0}])"},
                                       {R"(\p{N})", R"([\p{N}&&\p{Age=16.0}])"}});
}

std::unique_ptr<icu::RegexPattern> Compile(std::string_view pattern) {
  UErrorCode status = U_ZERO_ERROR;
  std::unique_ptr<icu::RegexPattern> compiled(
      icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status));
  CHECK(U_SUCCESS(status)) << u_errorName(status);
  return compiled;
}

// Calls `visit` on the matches, and on the text between them.
class Cutter {
 public:
  explicit Cutter(const icu::RegexPattern* pattern)
      : matcher_(pattern != nullptr ? pattern->matcher(status_) : nullptr) {
    if (matcher_) matcher_->setStackLimit(0, status_);
  }

  void Cut(const icu::UnicodeString& text,
           absl::FunctionRef<void(const icu::UnicodeString&)> visit) {
    int32_t done = 0;
    const auto visit_until = [&](int32_t end) {
      if (end > done) visit(text.tempSubStringBetween(done, end));
      done = end;
    };
    if (matcher_) matcher_->reset(text);
    while (matcher_ && matcher_->find(status_)) {
      visit_until(matcher_->start(status_));
      visit_until(matcher_->end(status_));
    }
    CHECK(U_SUCCESS(status_)) << u_errorName(status_);
    visit_until(text.length());
  }

 private:
  UErrorCode status_ = U_ZERO_ERROR;
  std::unique_ptr<icu::RegexMatcher> matcher_;
};

}  // namespace

absl::StatusOr<WordSplitter> WordSplitter::Parse(const Json& pre_tokenizer,
                                                 std::optional<bool> adds_space) {
  const Json steps = HasField(pre_tokenizer, "pretokenizers") ? pre_tokenizer["pretokenizers"]
                                                              : Json::array({pre_tokenizer});
  WordSplitter splitter;
  bool has_bytes = false;
  for (const Json& step : steps) {
    const Json type = HasField(step, "type") ? step["type"] : step;
    if (type == "Digits" && !splitter.digits_ && !splitter.words_) {
      ASSIGN_OR_RETURN(const bool each, BooleanField(step, "individual_digits", false));
      splitter.digits_ = Compile(absl::StrCat(kDigit, each ? "" : "+"));
      continue;
    }
    if (type == "Split" && step.is_object() && IsKnownSplit(step) && !splitter.words_) {
      splitter.words_ = Compile(InUnicode16(AsText(step["pattern"]["Regex"])));
      continue;
    }
    // The words come from one rule: Split's, or else ByteLevel's own.
    ASSIGN_OR_RETURN(const bool uses_regex, BooleanField(step, "use_regex", true));
    if (type != "ByteLevel" || uses_regex == (splitter.words_ != nullptr) ||
        std::exchange(has_bytes, true))
      return BadInput("the pre-tokenizer ", QuotedValue(type), " is not supported here");
    ASSIGN_OR_RETURN(const bool stored, BooleanField(step, "add_prefix_space", true));
    splitter.adds_space_ = adds_space.value_or(stored);
    if (!uses_regex && splitter.adds_space_)
      return BadInput("\"add_prefix_space\" is not supported after the pre-tokenizer Split");
    if (uses_regex) splitter.words_ = Compile(InUnicode16(kWords));
  }
  if (!has_bytes) return BadInput("BPE is supported only with the pre-tokenizer ByteLevel");
  return splitter;
}

void WordSplitter::ForEachWord(std::string_view text,
                               absl::FunctionRef<void(std::string_view)> visit) const {
  Cutter by_digits(digits_.get());
  Cutter by_words(words_.get());
  std::string bytes;
  by_digits.Cut(icu::UnicodeString::fromUTF8(text), [&](const icu::UnicodeString& part) {
    by_words.Cut(adds_space_ && part[0] != u' ' ? icu::UnicodeString(u' ') + part : part,
                 [&](const icu::UnicodeString& word) {
                   bytes.clear();
                   visit(word.toUTF8String(bytes));
                 });
  });
}

}  // namespace lockstep
