#include "base/text/lines.h"

#include <absl/strings/match.h>
#include <absl/strings/strip.h>

#include <algorithm>
#include <optional>
#include <string>

#include "base/progress.h"
#include "base/status.h"
#include "base/text/text.h"
#include "base/text/text_stream.h"

namespace lockstep {
namespace {

class LineReader {
 public:
  LineReader(TextStream& stream, const LineOptions& options) : stream_(stream), options_(options) {}

  // Returns false at the end of the file.
  absl::StatusOr<bool> Next(std::string& line) {
    line.clear();
    for (ending_ = 0; ending_ == 0;) {
      if (rest_.empty()) RETURN_IF_ERROR(Refill());
      if (rest_.empty()) break;
      if (std::exchange(follows_cr_, false) && absl::ConsumePrefix(&rest_, "\n")) continue;
      RETURN_IF_ERROR(TakeUpToEnding(line));
    }
    if (line.ends_with('\r')) line.pop_back();
    if (!IsUtf8(line)) return BadInput("not valid UTF-8; save the file in that encoding");
    return ending_ != 0 || !line.empty();
  }

 private:
  absl::Status Refill() {
    ASSIGN_OR_RETURN(rest_, stream_.Next());
    if (!cr_ends_lines_) cr_ends_lines_ = !options_.aligned || !absl::StrContains(rest_, '\n');
    return absl::OkStatus();
  }

  absl::Status TakeUpToEnding(std::string& line) {
    std::string_view text = rest_.substr(0, rest_.find('\n'));
    if (*cr_ends_lines_) text = text.substr(0, text.find('\r'));
    if (absl::StrContains(text, '\0'))
      return BadInput("holds a NUL byte; save the file as UTF-8 text");
    if (std::ssize(line) + std::ssize(text) > options_.max_line_bytes)
      return BadInput("longer than the limit of ", options_.max_line_bytes, " bytes");
    line += text;
    rest_.remove_prefix(text.size());
    if (rest_.empty()) return absl::OkStatus();
    ending_ = rest_[0];
    follows_cr_ = ending_ == '\r';
    rest_.remove_prefix(1);
    return absl::OkStatus();
  }

  TextStream& stream_;
  const LineOptions& options_;
  std::string_view rest_;
  std::optional<bool> cr_ends_lines_;  // The first piece decides.
  char ending_ = 0;
  bool follows_cr_ = false;
};

}  // namespace

absl::Status ForEachLine(const std::filesystem::path& path,
                         absl::FunctionRef<absl::Status(std::string_view, int64_t)> visit,
                         const LineOptions& options) {
  ASSIGN_OR_RETURN(TextStream stream, TextStream::Open(path));
  LineReader reader(stream, options);
  std::string buffer;
  for (int64_t number = 1;; ++number) {
    NoteProgress();
    const absl::StatusOr<bool> more = reader.Next(buffer);
    if (more.ok() && !*more) return absl::OkStatus();
    // Files that were joined with `cat` have byte-order marks on later lines too.
    const std::string_view line = absl::StripPrefix(buffer, "\xef\xbb\xbf");
    absl::Status status = more.status();
    if (status.ok() && (options.blank_lines || !IsBlank(line))) status = visit(line, number);
    if (!status.ok()) return At(absl::StrCat(path.string(), ":", number), status);
  }
}

absl::StatusOr<std::vector<std::string>> ReadLines(const std::filesystem::path& path,
                                                   int64_t max_line_bytes) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view line, int64_t) {
    lines.emplace_back(line);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachLine(
      path, add, {.blank_lines = true, .aligned = true, .max_line_bytes = max_line_bytes}));
  return lines;
}

absl::Status AlignLines(const std::filesystem::path& first_path, std::vector<std::string>& first,
                        const std::filesystem::path& second_path,
                        std::vector<std::string>& second) {
  std::vector<std::string>& longer = first.size() > second.size() ? first : second;
  while (first.size() != second.size() && IsBlank(longer.back())) longer.pop_back();
  if (first.size() == second.size()) return absl::OkStatus();
  return UnevenLines(first_path, std::ssize(first), second_path, std::ssize(second));
}

absl::Status UnevenLines(const std::filesystem::path& first_path, int64_t first_lines,
                         const std::filesystem::path& second_path, int64_t second_lines) {
  return BadInput(first_path.string(), " has ", first_lines, " lines and ", second_path.string(),
                  " has ", second_lines, ", but they must match line by line");
}

}  // namespace lockstep
