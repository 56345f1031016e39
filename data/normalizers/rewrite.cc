#include "data/normalizers/rewrite.h"

#include <glog/logging.h>

namespace lockstep {

Rewrite::Rewrite(std::string_view pattern, Replace replace) : Rewrite(pattern, "") {
  replace_ = std::move(replace);
}

Rewrite::Rewrite(std::string_view pattern, std::string_view replacement)
    : replacement_(icu::UnicodeString::fromUTF8(replacement)) {
  UErrorCode status = U_ZERO_ERROR;
  pattern_.reset(icu::RegexPattern::compile(icu::UnicodeString::fromUTF8(pattern), 0, status));
  CHECK(U_SUCCESS(status)) << pattern << ": " << u_errorName(status);
}

void Rewrite::Apply(icu::UnicodeString& text) const {
  UErrorCode status = U_ZERO_ERROR;
  const std::unique_ptr<icu::RegexMatcher> matcher(pattern_->matcher(text, status));
  matcher->setStackLimit(0, status);
  const Groups groups = [&](int group) {
    std::string bytes;
    return matcher->group(group, status).toUTF8String(bytes);
  };
  icu::UnicodeString result;
  while (matcher->find(status)) {
    matcher->appendReplacement(result, replacement_, status);
    if (replace_) result += icu::UnicodeString::fromUTF8(replace_(groups));
  }
  CHECK(U_SUCCESS(status)) << u_errorName(status);
  text = matcher->appendTail(result);
}

}  // namespace lockstep
