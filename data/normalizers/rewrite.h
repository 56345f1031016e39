// A regular expression with what replaces its matches.
#pragma once

#include <unicode/regex.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace lockstep {

// The syntax is ICU's. It never changes, so threads may share it.
class Rewrite {
 public:
  // Returns the text of one of a match's groups. Group 0 is the whole match.
  using Groups = std::function<std::string(int)>;
  using Replace = std::function<std::string(const Groups&)>;

  Rewrite(std::string_view pattern, Replace replace);
  // `replacement` may name groups, as in "$1".
  Rewrite(std::string_view pattern, std::string_view replacement);

  void Apply(icu::UnicodeString& text) const;

 private:
  std::shared_ptr<const icu::RegexPattern> pattern_;
  icu::UnicodeString replacement_;
  Replace replace_;
};

}  // namespace lockstep
