#include "base/program/whole_lines.h"

#include <absl/base/no_destructor.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <climits>
#include <iostream>
#include <mutex>
#include <string>
#include <string_view>

namespace lockstep {
namespace {

class LineBuffer final : public std::streambuf {
 public:
  explicit LineBuffer(int descriptor) : descriptor_(descriptor) {}

  // The errno of the last write that failed, or 0.
  int error() const { return error_; }

 private:
  std::streamsize xsputn(const char* text, std::streamsize size) override {
    const std::scoped_lock lock(mutex_);
    held_.append(text, size);
    return Write(held_.rfind('\n') + 1) ? size : 0;
  }

  int_type overflow(int_type character) override {
    const char byte = traits_type::to_char_type(character);
    const bool is_taken = character == traits_type::eof() || xsputn(&byte, 1) == 1;
    return is_taken ? traits_type::not_eof(character) : traits_type::eof();
  }

  int sync() override {
    const std::scoped_lock lock(mutex_);
    return Write(held_.size()) ? 0 : -1;
  }

  // A pipe may split a write of more than PIPE_BUF bytes anywhere.
  bool Write(size_t size) {
    std::string_view rest(held_.data(), size);
    while (!rest.empty()) {
      const size_t last_end = rest.size() > PIPE_BUF ? rest.rfind('\n', PIPE_BUF - 1) : rest.npos;
      const ssize_t written = TEMP_FAILURE_RETRY(
          write(descriptor_, rest.data(), last_end == rest.npos ? rest.size() : last_end + 1));
      if (written < 0) {
        error_ = errno;
        break;
      }
      rest.remove_prefix(written);
    }
    held_.erase(0, size);
    return rest.empty();
  }

  const int descriptor_;
  std::mutex mutex_;
  std::string held_;
  std::atomic<int> error_ = 0;
};

LineBuffer& Output() {
  static absl::NoDestructor<LineBuffer> output(STDOUT_FILENO);
  return *output;
}

}  // namespace

absl::Status FinishOutput() {
  std::cout.flush();
  const int error = Output().error();
  if (error == 0 || error == EPIPE || (error == EIO && isatty(STDOUT_FILENO) == 0 && errno == EIO))
    return absl::OkStatus();
  return absl::ErrnoToStatus(error, "cannot write to standard output");
}

void WriteWholeLines() {
  static absl::NoDestructor<LineBuffer> errors(STDERR_FILENO);
  std::cout.flush().rdbuf(&Output());
  std::cerr.rdbuf(errors.get());
  std::cerr.unsetf(std::ios::unitbuf);
  std::cerr.tie(nullptr);
}

}  // namespace lockstep
