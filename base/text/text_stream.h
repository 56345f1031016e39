// The bytes of a user's text file, unzipped and in UTF-8.
#pragma once

#include <absl/status/statusor.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

struct gzFile_s;  // NOLINT(readability-identifier-naming)
struct UConverter;

namespace lockstep {

class TextStream {
 public:
  // The path "-" is standard input.
  static absl::StatusOr<TextStream> Open(const std::filesystem::path& path);

  // Returns the next piece, which is empty at the end and valid until the next call. A file with
  // the byte-order mark of UTF-16 or UTF-32 is converted; any other is passed on unchecked.
  absl::StatusOr<std::string_view> Next();

 private:
  absl::StatusOr<std::string_view> Unzip();
  absl::Status Recognize(std::string_view start);
  std::string_view Convert(std::string_view bytes);

  std::shared_ptr<gzFile_s> file_;
  std::shared_ptr<UConverter> converter_;
  std::string buffer_;
  std::string converted_;
  absl::Status status_;  // An error waits here until the text before it has been taken.
};

}  // namespace lockstep
