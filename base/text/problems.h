// Collects what is wrong with many records, so that the user can mend them all in one go.
#pragma once

#include <absl/strings/str_cat.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace lockstep {

class Problems {
 public:
  // Later problems are counted but not listed.
  static constexpr int64_t kMaxListed = 1000;

  void Add(std::string_view where, std::string_view cause) {
    if (++count_ <= kMaxListed) absl::StrAppend(&listed_, "\n  ", where, ": ", cause);
    if (count_ <= kFew) few_bytes_ = listed_.size();
  }

  int64_t count() const { return count_; }

  // Returns each problem on a new, indented line.
  std::string List() const {
    if (count_ <= kMaxListed) return listed_;
    return absl::StrCat(listed_, "\n  and ", count_ - kMaxListed, " more");
  }

  // It does the same for the first few. That suits a warning, after which the program goes on.
  std::string Few() const {
    if (count_ <= kFew) return listed_;
    return absl::StrCat(listed_.substr(0, few_bytes_), "\n  and ", count_ - kFew, " more");
  }

 private:
  static constexpr int64_t kFew = 5;

  size_t few_bytes_ = 0;
  int64_t count_ = 0;
  std::string listed_;
};

}  // namespace lockstep
