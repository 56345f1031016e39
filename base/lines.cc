#include "base/lines.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <unistd.h>
#include <utf8proc.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <string>

#include "base/progress.h"
#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

// The bytes of a plain or a gzipped file.
class ByteReader {
 public:
  explicit ByteReader(gzFile file) : file_(file) {}

  // EOF at the end, and after an error.
  int Peek() { return next_ < end_ || Refill() ? buffer_[next_] : EOF; }
  int Next() { return next_ < end_ || Refill() ? buffer_[next_++] : EOF; }
  bool HasAhead(char byte) {
    return Peek() != EOF && std::memchr(&buffer_[next_], byte, end_ - next_) != nullptr;
  }
  // Takes the bytes at hand, up to `limit` of them, that come before a line's end or a NUL.
  std::string_view NextPlain(int64_t limit) {
    std::string_view run(reinterpret_cast<const char*>(buffer_.data()) + next_,
                         std::clamp<int64_t>(end_ - next_, 0, limit));
    for (const char stop : {'\n', '\r', '\0'}) run = run.substr(0, run.find(stop));
    next_ += std::ssize(run);
    return run;
  }
  const absl::Status& status() const { return status_; }

 private:
  bool Refill() {
    if (!status_.ok()) return false;
    next_ = 0;
    end_ = gzread(file_, buffer_.data(), buffer_.size());
    // zlib forgets a truncation at its next call.
    int error = Z_OK;
    gzerror(file_, &error);
    // Text shrinks to about a third, and a file made to exhaust a reader to a thousandth.
    constexpr int64_t kMaxExpansion = 200;
    if (error == Z_ERRNO) {
      status_ = absl::ErrnoToStatus(errno, "cannot read");
    } else if (error != Z_OK) {
      status_ = BadInput("the gzip data is damaged or truncated");
    } else if (gztell(file_) > kMaxLineBytes && gzoffset(file_) > 0 &&
               gztell(file_) > kMaxExpansion * gzoffset(file_)) {
      status_ = BadInput("the gzip data expands beyond the limit of ", kMaxExpansion, " times");
    }
    return end_ > 0;
  }

  gzFile file_;
  std::vector<uint8_t> buffer_ = std::vector<uint8_t>(1 << 16);
  int next_ = 0;
  int end_ = 0;
  absl::Status status_;
};

// Reads a file's lines as UTF-8.
class LineReader {
 public:
  LineReader(gzFile file, const LineOptions& options)
      : bytes_(file),
        max_line_bytes_(options.max_line_bytes),
        cr_ends_lines_(!options.aligned || !bytes_.HasAhead('\n')) {
    // Neither byte occurs in UTF-8.
    if (bytes_.Peek() != 0xff && bytes_.Peek() != 0xfe) return;
    const int first = bytes_.Next();
    big_endian_ = first == 0xfe;
    utf16_ = (first ^ bytes_.Peek()) == 1;
    bad_start_ = !utf16_;
    bytes_.Next();
  }

  // Returns false at the end of the file.
  absl::StatusOr<bool> Next(std::string& line) {
    line.clear();
    int unit = NextUnit();
    if (last_ending_ == '\r' && unit == '\n') unit = NextUnit();
    for (; unit != EOF && unit != '\n' && (unit != '\r' || !cr_ends_lines_); unit = NextUnit()) {
      if (unit == 0) return BadInput("holds a NUL byte; save the file as UTF-8 text");
      if (std::ssize(line) >= max_line_bytes_) {
        return BadInput("longer than the limit of ", max_line_bytes_, " bytes");
      }
      if (utf16_) {
        RETURN_IF_ERROR(AppendUtf16(unit, line));
      } else {
        line.push_back(static_cast<char>(unit));
        line += bytes_.NextPlain(max_line_bytes_ - std::ssize(line));
      }
    }
    RETURN_IF_ERROR(bytes_.status());
    if (line.ends_with('\r')) line.pop_back();
    if (bad_start_ || !IsUtf8(line))
      return BadInput("not valid UTF-8; save the file in that encoding");
    last_ending_ = unit;
    return unit != EOF || !line.empty();
  }

 private:
  static constexpr int kHighSurrogate = 0xd800;
  static constexpr int kLowSurrogate = 0xdc00;

  int NextUnit() {
    const int first = bytes_.Next();
    if (!utf16_ || first == EOF) return first;
    const int second = bytes_.Next();
    if (second == EOF) return kLowSurrogate;  // Half a unit is as invalid as half a pair.
    return big_endian_ ? first << 8 | second : second << 8 | first;
  }

  absl::Status AppendUtf16(int unit, std::string& line) {
    if ((unit & ~0x3ff) == kHighSurrogate) {
      const int low = NextUnit();
      if ((low & ~0x3ff) == kLowSurrogate) unit = 0x10000 + ((unit & 0x3ff) << 10 | (low & 0x3ff));
    }
    if (!utf8proc_codepoint_valid(unit)) return BadInput("not valid UTF-16");
    std::array<uint8_t, 4> bytes;
    line.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(unit, bytes.data()));
    return absl::OkStatus();
  }

  ByteReader bytes_;
  int64_t max_line_bytes_;
  bool cr_ends_lines_;
  bool bad_start_ = false;
  bool utf16_ = false;
  bool big_endian_ = false;
  int last_ending_ = EOF;
};

}  // namespace

absl::Status ForEachLine(const std::filesystem::path& path,
                         absl::FunctionRef<absl::Status(std::string_view, int64_t)> visit,
                         const LineOptions& options) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    return BadInput(path.string(), ": is a folder, and a text file is needed");
  }
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(
      path == kStandardInput ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe"),
      gzclose);
  if (!file) return absl::ErrnoToStatus(errno, path.string() + ": cannot open");
  LineReader reader(file.get(), options);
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

absl::StatusOr<std::vector<std::string>> ReadLines(const std::filesystem::path& path) {
  std::vector<std::string> lines;
  const auto add = [&](std::string_view line, int64_t) {
    lines.emplace_back(line);
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ForEachLine(path, add, {.blank_lines = true, .aligned = true}));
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
