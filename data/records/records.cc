#include "data/records/records.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>

#include "base/status.h"
#include "base/text/lines.h"
#include "base/text/text.h"
#include "data/records/parquet_records.h"
#include "data/records/table_reader.h"

namespace lockstep {
namespace {

// Whether a file's first line opens one object of records, and is not a record itself.
bool OpensRecords(std::string_view line) {
  if (!absl::ConsumePrefix(&line, "{")) return false;
  if (IsBlank(line)) return true;
  const size_t key_end = line.find('"', line.find('"') + 1);
  const size_t value = line.find_first_not_of("\": \t", key_end);
  if (value == std::string_view::npos || line[value] != '{') return false;
  // A record may begin with an object too, but has something else beside it.
  if (std::ssize(line) > kMaxLineBytes) return true;
  const absl::StatusOr<Json> whole = ParseJsonObject(absl::StrCat("{", line));
  return !whole.ok() || std::ranges::all_of(*whole, &Json::is_object);
}

absl::StatusOr<Json> ParseMember(std::string_view text) {
  ASSIGN_OR_RETURN(Json member, ParseJsonObject(absl::StrCat("{", text, "}")));
  if (member.empty() || !member.front().is_object())
    return BadInput(
        "expected an id with an object as its value; in JSON Lines, a record is one line");
  member.front()["id"] = member.begin().key();
  return std::move(member.front());
}

// Cuts a JSON array or object into its elements, so that each is parsed, and can be wrong, on its
// own.
class ElementReader {
 public:
  ElementReader(const std::string& file, RecordVisitor visit) : file_(file), visit_(visit) {}

  absl::Status AddLine(std::string_view line, int64_t number) {
    for (const char byte : line) RETURN_IF_ERROR(Add(byte, number));
    if (in_string_) return BadInput("a string is not closed on its line");
    return Add('\n', number);
  }

  absl::Status Finish() const {
    return closed_ ? absl::OkStatus()
                   : BadInput("the ", Kind(), " is not closed; was it copied whole?");
  }

 private:
  const char* Kind() const { return closer_ == ']' ? "array" : "object"; }

  absl::Status Add(char byte, int64_t number) {
    if (element_.empty() && absl::ascii_isspace(byte)) return absl::OkStatus();
    if (closed_) return BadInput("text follows the end of the ", Kind());
    if (closer_ == 0) {
      closer_ = byte == '[' ? ']' : '}';
      return absl::OkStatus();
    }
    if (!in_string_ && depth_ == 0 && (byte == ',' || byte == closer_)) {
      if (!element_.empty())
        visit_(closer_ == ']' ? ParseJsonObject(element_) : ParseMember(element_), file_,
               first_line_);
      element_.clear();
      closed_ = byte == closer_;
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

  const std::string& file_;
  RecordVisitor visit_;
  std::string element_;
  int64_t first_line_ = 0;
  int64_t depth_ = 0;
  char closer_ = 0;
  bool closed_ = false;
  bool in_string_ = false;
  bool escaped_ = false;
};

absl::Status ForEachRecordInFile(const std::string& file, const WantedFields& wanted,
                                 RecordVisitor visit) {
  if (IsParquet(file)) return ForEachParquetRecord(file, wanted, visit);
  const auto for_each_line = [&](LineVisitor add) {
    return ForEachLine(file, add, {.blank_lines = true, .max_line_bytes = MaxLineBytes(file)});
  };
  return ForEachRecordInLines(file, for_each_line, wanted.names, visit);
}

}  // namespace

int64_t MaxLineBytes(const std::filesystem::path& path) {
  // json.dump writes a whole array on one line.
  constexpr int64_t kMaxArrayLineBytes = 512 << 20;
  return absl::EndsWithIgnoreCase(absl::StripSuffix(path.native(), ".gz"), ".json")
             ? kMaxArrayLineBytes
             : kMaxLineBytes;
}

absl::Status ForEachRecord(const std::filesystem::path& path, const WantedFields& wanted,
                           RecordVisitor visit) {
  ASSIGN_OR_RETURN(const std::vector<std::string> shards, ShardsOf(path));
  for (const std::string& shard : shards)
    RETURN_IF_ERROR(ForEachRecordInFile(shard, wanted, visit));
  return shards.empty() ? ForEachRecordInFile(path, wanted, visit) : absl::OkStatus();
}

absl::Status ForEachRecordInLines(const std::string& file,
                                  absl::FunctionRef<absl::Status(LineVisitor)> for_each_line,
                                  std::span<const std::string> names, RecordVisitor visit) {
  enum class Layout { kUnknown, kElements, kLines, kTable };
  Layout layout = Layout::kUnknown;
  ElementReader elements(file, visit);
  TableReader table(file, names, visit);
  const auto add = [&](std::string_view line, int64_t number) -> absl::Status {
    if (layout == Layout::kUnknown) {
      if (IsBlank(line)) return absl::OkStatus();
      const std::string_view start = absl::StripLeadingAsciiWhitespace(line);
      layout = start[0] == '[' || OpensRecords(start) ? Layout::kElements
               : start[0] == '{'                      ? Layout::kLines
                                                      : Layout::kTable;
    }
    if (layout == Layout::kElements) return elements.AddLine(line, number);
    if (std::ssize(line) > kMaxLineBytes) return RecordTooLong(number);
    if (layout == Layout::kTable) return table.AddLine(line, number);
    if (!IsBlank(line)) visit(ParseJsonObject(line), file, number);
    return absl::OkStatus();
  };
  // The line at which the search for a header ends is not at fault, so the error leaves it out.
  if (absl::Status status = for_each_line(add); !status.ok() && !table.lacks_header())
    return status;
  if (layout == Layout::kElements) return At(file, elements.Finish());
  return layout == Layout::kTable ? At(file, table.Finish()) : absl::OkStatus();
}

absl::StatusOr<std::string> FirstLine(const std::filesystem::path& path) {
  constexpr size_t kMaxBytes = 1 << 16;
  std::string first;
  const auto keep = [&](std::string_view line, int64_t) {
    first = absl::StripAsciiWhitespace(line).substr(0, kMaxBytes);
    return absl::CancelledError();
  };
  const absl::Status status = ForEachLine(path, keep, {.max_line_bytes = MaxLineBytes(path)});
  if (!absl::IsCancelled(status)) RETURN_IF_ERROR(status);
  return first;
}

}  // namespace lockstep
