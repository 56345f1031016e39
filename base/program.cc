#include "base/program.h"

#include <absl/strings/ascii.h>
#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iostream>

#include "base/command_line.h"
#include "base/status.h"
#include "base/whole_lines.h"

namespace lockstep {
namespace {

void WriteLogPrefix(std::ostream& out, const google::LogMessage& message, void*) {
  out << absl::AsciiStrToLower(google::GetLogSeverityName(message.severity())) << ':';
  if (message.severity() == google::GLOG_FATAL) {
    out << ' ' << message.fullname() << ':' << message.line() << ':';
  }
}

absl::Status EnterUsersFolder() {
  const char* folder = std::getenv("BUILD_WORKING_DIRECTORY");
  if (folder == nullptr || chdir(folder) == 0) return absl::OkStatus();
  return absl::ErrnoToStatus(errno, absl::StrCat("cannot enter ", folder));
}

}  // namespace

int RunProgram(int argc, char** argv, std::string_view usage,
               absl::FunctionRef<absl::Status(const Arguments&)> body, Operands operands) {
  const Arguments arguments(argv + 1, argv + argc);
  if (std::ranges::any_of(arguments, [](auto& word) { return word == "--help" || word == "-h"; })) {
    std::cout << usage << "\n\nFlags, with their defaults:\n" << FlagsHelp();
    return EXIT_SUCCESS;
  }
  WriteWholeLines();
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  google::InstallPrefixFormatter(WriteLogPrefix);
  const absl::Status status = CatchExceptions([&] {
    RETURN_IF_ERROR(EnterUsersFolder());
    Arguments taken;
    RETURN_IF_ERROR(SetFlags(arguments, operands == Operands::kTaken ? &taken : nullptr));
    return body(operands == Operands::kTaken ? taken : arguments);
  });
  if (status.ok()) return EXIT_SUCCESS;
  // Not through glog, which cuts long messages.
  std::cerr << absl::StrCat("error: ", status.message(), "\n");
  return EXIT_FAILURE;
}

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    // c10 appends a stack trace.
    return absl::InternalError(message.substr(0, message.find("\nException raised from")));
  }
}

absl::StatusOr<std::filesystem::path> ShippedFile(std::string_view name) {
  std::error_code error;
  const std::filesystem::path program = std::filesystem::read_symlink("/proc/self/exe", error);
  std::filesystem::path path = absl::StrCat(program.string(), ".runfiles/lockstep/", name);
  if (std::filesystem::exists(path, error)) return path;
  return absl::NotFoundError(
      absl::StrCat(path.string(), " is missing; start the program with `bazel run`"));
}

}  // namespace lockstep
