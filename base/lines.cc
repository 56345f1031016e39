#include "base/lines.h"

#include <absl/strings/ascii.h>
#include <absl/strings/strip.h>
#include <utf8proc.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <memory>
#include <string>

#include "base/status.h"
#include "base/text.h"

namespace lockstep {
namespace {

// Reads a file's lines as UTF-8.
class LineReader {
 public:
  explicit LineReader(FILE* file) : file_(file) {
    const int first = getc_unlocked(file_);
    // Neither byte occurs in UTF-8.
    if (first == 0xff || first == 0xfe) {
      const int second = getc_unlocked(file_);
      utf16_ = (first ^ second) == 1;
      big_endian_ = first == 0xfe;
      if (utf16_) return;
    }
    ungetc(first, file_);
  }

  // Returns false at the end of the file.
  absl::StatusOr<bool> Next(std::string& line) {
    line.clear();
    int unit = NextUnit();
    if (last_ending_ == '\r' && unit == '\n') unit = NextUnit();
    for (; unit != EOF && unit != '\n' && unit != '\r'; unit = NextUnit()) {
      if (unit == 0) return BadInput("holds a NUL byte; save the file as UTF-8 text");
      if (std::ssize(line) >= kMaxLineBytes) {
        return BadInput("longer than the limit of ", kMaxLineBytes, " bytes");
      }
      if (utf16_) {
        RETURN_IF_ERROR(AppendUtf16(unit, line));
      } else {
        line.push_back(static_cast<char>(unit));
      }
    }
    if (ferror(file_)) return absl::ErrnoToStatus(errno, "cannot read");
    if (!IsUtf8(line)) return BadInput("not valid UTF-8; save the file in that encoding");
    last_ending_ = unit;
    return unit != EOF || !line.empty();
  }

 private:
  static constexpr int kHighSurrogate = 0xd800;
  static constexpr int kLowSurrogate = 0xdc00;

  int NextUnit() {
    const int first = getc_unlocked(file_);
    if (!utf16_ || first == EOF) return first;
    const int second = getc_unlocked(file_);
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

  FILE* file_;
  bool utf16_ = false;
  bool big_endian_ = false;
  int last_ending_ = EOF;
};

}  // namespace

absl::Status ForEachLine(const std::filesystem::path& path,
                         absl::FunctionRef<absl::Status(std::string_view, int64_t)> visit) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    return BadInput(path.string(), ": is a folder, and a text file is needed");
  }
  const std::unique_ptr<FILE, int (*)(FILE*)> file(fopen(path.c_str(), "rbe"), fclose);
  if (!file) return absl::ErrnoToStatus(errno, path.string() + ": cannot open");
  LineReader reader(file.get());
  std::string buffer;
  for (int64_t number = 1;; ++number) {
    const absl::StatusOr<bool> more = reader.Next(buffer);
    if (more.ok() && !*more) return absl::OkStatus();
    // Files that were joined with `cat` have byte-order marks on later lines too.
    const std::string_view line = absl::StripPrefix(buffer, "\xef\xbb\xbf");
    absl::Status status = more.status();
    if (status.ok() && !absl::StripAsciiWhitespace(line).empty()) status = visit(line, number);
    if (!status.ok()) return At(absl::StrCat(path.string(), ":", number), status);
  }
}

}  // namespace lockstep
