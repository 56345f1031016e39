#include "base/text/line_breaks.h"

#include <glog/logging.h>
#include <unicode/brkiter.h>

#include <memory>

namespace lockstep {

std::set<size_t> LineBreaks(std::string_view text) {
  UErrorCode error = U_ZERO_ERROR;
  thread_local const std::unique_ptr<icu::BreakIterator> breaks(
      icu::BreakIterator::createLineInstance(icu::Locale::getRoot(), error));
  const icu::LocalUTextPointer bytes(
      utext_openUTF8(nullptr, text.data(), static_cast<int64_t>(text.size()), &error));
  CHECK(U_SUCCESS(error)) << u_errorName(error);
  breaks->setText(bytes.getAlias(), error);
  std::set<size_t> places;
  for (int32_t place = breaks->next(); place > 0 && place < std::ssize(text);
       place = breaks->next())
    places.insert(place);
  return places;
}

}  // namespace lockstep
