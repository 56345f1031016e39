#include "data/records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include "base/lines.h"
#include "base/status.h"
#include "base/text.h"
#include "data/table_reader.h"

namespace lockstep {
namespace {

// json.dump writes a whole array on one line.
constexpr int64_t kMaxArrayLineBytes = 512 << 20;

// Cuts a JSON array into its elements, so that each is parsed, and can be wrong, on its own.
class ArrayReader {
 public:
  explicit ArrayReader(RecordVisitor visit) : visit_(visit) {}

  absl::Status AddLine(std::string_view line, int64_t number) {
    for (const char byte : line) RETURN_IF_ERROR(Add(byte, number));
    if (in_string_) return BadInput("a string is not closed on its line");
    return Add('\n', number);
  }

  absl::Status Finish() const {
    return closed_ ? absl::OkStatus() : BadInput("the array is not closed; was it copied whole?");
  }

 private:
  absl::Status Add(char byte, int64_t number) {
    if (element_.empty() && absl::ascii_isspace(byte)) return absl::OkStatus();
    if (closed_) return BadInput("text follows the end of the array");
    if (!std::exchange(opened_, true)) return absl::OkStatus();
    if (!in_string_ && depth_ == 0 && (byte == ',' || byte == ']')) {
      if (!element_.empty()) visit_(ParseJsonObject(element_), first_line_);
      element_.clear();
      closed_ = byte == ']';
      return absl::OkStatus();
    }
    if (element_.empty()) first_line_ = number;
    if (std::ssize(element_) == kMaxLineBytes) return RecordTooLong(first_line_);
    element_ += byte;
    if (std::exchange(escaped_, false)) return absl::OkStatus();
    if (byte == '"') in_string_ = !in_string_;
    if (in_string_) {
      escaped_ = byte == '\\';
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if (byte == '}' || byte == ']') {
      depth_ = std::max<int64_t>(depth_ - 1, 0);
    }
    return absl::OkStatus();
  }

  RecordVisitor visit_;
  std::string element_;
  int64_t first_line_ = 0;
  int64_t depth_ = 0;
  bool opened_ = false;
  bool closed_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

}  // namespace

absl::Status ForEachRecord(const std::filesystem::path& path, std::span<const std::string> columns,
                           RecordVisitor visit) {
  ArrayReader array(visit);
  TableReader table(columns, visit);
  char first = 0;
  const auto add = [&](std::string_view line, int64_t number) -> absl::Status {
    if (first == 0 && IsBlank(line)) return absl::OkStatus();
    if (first == 0) first = absl::StripLeadingAsciiWhitespace(line)[0];
    if (first == '[') return array.AddLine(line, number);
    if (std::ssize(line) > kMaxLineBytes) return RecordTooLong(number);
    if (first != '{') return table.AddLine(line, number);
    if (!IsBlank(line)) visit(ParseJsonObject(line), number);
    return absl::OkStatus();
  };
  const bool is_json = absl::EndsWithIgnoreCase(absl::StripSuffix(path.native(), ".gz"), ".json");
  RETURN_IF_ERROR(ForEachLine(
      path, add,
      {.blank_lines = true, .max_line_bytes = is_json ? kMaxArrayLineBytes : kMaxLineBytes}));
  if (first == 0 || first == '{') return absl::OkStatus();
  return At(path.string(), first == '[' ? array.Finish() : table.Finish());
}

}  // namespace lockstep
