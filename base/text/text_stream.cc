#include "base/text/text_stream.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unistd.h>
#include <zlib.h>

#include <cerrno>

#include "base/status.h"
#include "base/text/lines.h"

namespace lockstep {
namespace {

using std::string_view_literals::operator""sv;

constexpr int kPieceBytes = 1 << 16;

// How the files start that users take for tables, and what to do with each.
constexpr std::pair<std::string_view, std::string_view> kNotText[] = {
    {"PK\3\4",
     "is a spreadsheet (.xlsx or .ods) or another zip archive; save the sheet as CSV UTF-8"},
    {"\xd0\xcf\x11\xe0", "is an Excel file (.xls); save the sheet as CSV UTF-8"},
    {"PAR1\x15", "is Parquet, which is read only as a corpus, and not from a pipe or gzipped"},
    {"ARROW1\0"sv, "is an Arrow file; write it as Parquet"},
    {"\xff\xff\xff\xff", "is an Arrow stream, as from save_to_disk; write it with to_parquet"},
    {"\x28\xb5\x2f\xfd", "is compressed with Zstandard; unpack it, or use gzip"},
    {"\xfd"
     "7zXZ",
     "is compressed with xz; unpack it, or use gzip"},
    {"BZh91AY&SY", "is compressed with bzip2; unpack it, or use gzip"}};

}  // namespace

absl::StatusOr<TextStream> TextStream::Open(const std::filesystem::path& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored))
    return BadInput(path.string(), ": is a folder, and a text file is needed");
  gzFile file =
      path == kStandardInput ? gzdopen(dup(STDIN_FILENO), "rb") : gzopen(path.c_str(), "rbe");
  if (file == nullptr) return absl::ErrnoToStatus(errno, path.string() + ": cannot open");
  TextStream stream;
  stream.file_.reset(file, gzclose);
  return stream;
}

absl::StatusOr<std::string_view> TextStream::Next() {
  RETURN_IF_ERROR(status_);
  const bool is_first = buffer_.empty();
  ASSIGN_OR_RETURN(const std::string_view bytes, Unzip());
  if (is_first) RETURN_IF_ERROR(Recognize(bytes));
  if (converter_ == nullptr) return bytes;
  const std::string_view text = Convert(bytes);
  // A piece may hold only a part of a character.
  return text.empty() && (!bytes.empty() || !status_.ok()) ? Next() : text;
}

absl::StatusOr<std::string_view> TextStream::Unzip() {
  buffer_.resize(kPieceBytes);
  gzFile file = file_.get();
  const int size = gzread(file, buffer_.data(), kPieceBytes);
  int error = Z_OK;
  gzerror(file, &error);
  if (error == Z_ERRNO) return absl::ErrnoToStatus(errno, "cannot read");
  if (error != Z_OK) return BadInput("the gzip data is damaged or truncated");
  // Text shrinks to about a third, and a file made to exhaust a reader to a thousandth.
  constexpr int64_t kMaxExpansion = 200;
  if (gztell(file) > kMaxLineBytes && gzoffset(file) > 0 &&
      gztell(file) > kMaxExpansion * gzoffset(file)) {
    return BadInput("the gzip data expands beyond the limit of ", kMaxExpansion, " times");
  }
  return std::string_view(buffer_.data(), size);
}

absl::Status TextStream::Recognize(std::string_view start) {
  for (const auto& [signature, cause] : kNotText) {
    if (start.starts_with(signature)) return BadInput(cause);
  }
  UErrorCode error = U_ZERO_ERROR;
  const char* name = ucnv_detectUnicodeSignature(start.data(), start.size(), nullptr, &error);
  const std::string_view encoding = name != nullptr ? name : "";
  if (!encoding.starts_with("UTF-16") && !encoding.starts_with("UTF-32")) return absl::OkStatus();
  converter_.reset(ucnv_open(name, &error), ucnv_close);
  ucnv_setToUCallBack(converter_.get(), UCNV_TO_U_CALLBACK_STOP, nullptr, nullptr, nullptr, &error);
  return U_SUCCESS(error) ? absl::OkStatus() : absl::InternalError(u_errorName(error));
}

std::string_view TextStream::Convert(std::string_view bytes) {
  std::u16string units(bytes.size() + 2, 0);
  char16_t* to = units.data();
  const char* from = bytes.data();
  UErrorCode error = U_ZERO_ERROR;
  ucnv_toUnicode(converter_.get(), &to, to + units.size(), &from, from + bytes.size(), nullptr,
                 /*flush=*/bytes.empty(), &error);
  if (U_FAILURE(error)) {
    error = U_ZERO_ERROR;
    status_ = BadInput("not valid ", ucnv_getName(converter_.get(), &error));
  }
  converted_.clear();
  return icu::UnicodeString(units.data(), to - units.data()).toUTF8String(converted_);
}

}  // namespace lockstep
