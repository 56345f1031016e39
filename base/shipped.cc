#include "base/shipped.h"

#include <absl/strings/str_cat.h>
#include <absl/strings/str_replace.h>
#include <dlfcn.h>

#include <optional>

#include "base/file.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

fs::path ThisProgram() {
  std::error_code ignored;
  return fs::read_symlink("/proc/self/exe", ignored);
}

std::optional<fs::path> ArchiveRoot() {
  const fs::path program = ThisProgram();
  if (!program.filename().native().starts_with("lockstep-")) return std::nullopt;
  return program.parent_path().parent_path();
}

}  // namespace

absl::StatusOr<fs::path> ShippedFile(std::string_view name) {
  const std::optional<fs::path> root = ArchiveRoot();
  // The archive has no folders for the packages.
  fs::path path = root ? *root / name.substr(name.find('/') + 1)
                       : ThisProgram().concat(".runfiles") / "lockstep" / name;
  if (Exists(path)) return path;
  return absl::NotFoundError(absl::StrCat(
      path.string(), " is missing; ",
      root ? "keep the archive's folders together" : "start the program with `bazel run`"));
}

absl::StatusOr<void*> LoadShippedModule(std::string_view name, const char* symbol) {
  const std::optional<fs::path> root = ArchiveRoot();
  ASSIGN_OR_RETURN(const fs::path path,
                   root ? *root / "lib" / fs::path(name).filename() : ShippedFile(name));
  if (!Exists(path)) {
    return absl::FailedPreconditionError(absl::StrCat(
        path.string(), " is missing. The GPU kit lacks it, and the archive has it in lib/"));
  }
  void* module = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* address = module != nullptr ? dlsym(module, symbol) : nullptr;
  if (address != nullptr) return address;
  return absl::FailedPreconditionError(dlerror());
}

std::string AsTyped(std::string_view text) {
  const std::optional<fs::path> root = ArchiveRoot();
  if (!root) return std::string(text);
  return absl::StrReplaceAll(text, {{"tools/bazel run //trainer:", "lockstep-"},
                                    {"tools/bazel run //eval:", "lockstep-"},
                                    {"tools/bazel run //tools:", "lockstep-"},
                                    {"check_data", "check-data"},
                                    {"compare_runs", "compare-runs"},
                                    {" -- ", " "},
                                    {"trainer/demo", ShellWord((*root / "demo").native())}});
}

}  // namespace lockstep
