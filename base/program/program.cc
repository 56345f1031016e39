#include "base/program/program.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>
#include <glog/logging.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <iostream>

#include "base/file.h"
#include "base/program/command_line.h"
#include "base/program/whole_lines.h"
#include "base/shipped.h"
#include "base/status.h"
#include "base/status_error.h"
#include "base/text/text.h"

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

absl::Status PrintVersion() {
  ASSIGN_OR_RETURN(const std::filesystem::path path, ShippedFile("base/version.txt"));
  ASSIGN_OR_RETURN(const std::string version, ReadFile(path));
  std::cout << version;
  return absl::OkStatus();
}

bool AsksForHelp(const std::string& argument) { return argument == "--help" || argument == "-h"; }

absl::Status PrintHelp(std::string_view usage, Arguments arguments, FitHelp fit_help) {
  std::erase_if(arguments, AsksForHelp);
  std::set<std::string> idle;
  // Help is never refused, whatever else the command has.
  if (Arguments operands; fit_help != nullptr && !arguments.empty()) {
    EnterUsersFolder().IgnoreError();
    SetFlags(arguments, &operands).IgnoreError();
    idle = fit_help().value_or(idle);
  }
  std::cout << AsTyped(usage) << "\n\nFlags" << (idle.empty() ? "" : " that this model takes")
            << (fit_help == nullptr || arguments.empty() ? ", with their defaults:\n"
                                                         : ", with their values in this command:\n")
            << FlagsHelp(idle);
  return absl::OkStatus();
}

}  // namespace

int RunProgram(int argc, char** argv, std::string_view usage,
               absl::FunctionRef<absl::Status(const Arguments&)> body, Operands operands,
               FitHelp fit_help) {
  const Arguments arguments(argv + 1, argv + argc);
  WriteWholeLines();
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);
  google::InstallPrefixFormatter(WriteLogPrefix);
  absl::Status status = CatchExceptions([&] {
    if (std::ranges::any_of(arguments, AsksForHelp)) return PrintHelp(usage, arguments, fit_help);
    if (std::ranges::count(arguments, "--version") > 0) return PrintVersion();
    RETURN_IF_ERROR(EnterUsersFolder());
    Arguments taken;
    RETURN_IF_ERROR(SetFlags(arguments, operands == Operands::kTaken ? &taken : nullptr));
    return body(operands == Operands::kTaken ? taken : arguments);
  });
  status.Update(FinishOutput());
  if (status.ok()) return EXIT_SUCCESS;
  // Not through glog, which cuts long messages. A file's name in a message may hold escapes.
  std::cerr << "error: ";
  for (const std::string_view line : absl::StrSplit(status.message(), '\n'))
    std::cerr << Printable(line) + "\n";
  return EXIT_FAILURE;
}

absl::Status CatchExceptions(absl::FunctionRef<absl::Status()> body) {
  try {
    return body();
  } catch (const StatusError& error) {
    return {error.code, error.what()};
  } catch (const std::exception& error) {
    const std::string_view message = error.what();
    // c10 appends a stack trace.
    return absl::InternalError(message.substr(0, message.find("\nException raised from")));
  }
}

}  // namespace lockstep
