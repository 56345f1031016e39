#include "base/file.h"

#include <absl/base/no_destructor.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/progress.h"
#include "base/status.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status SystemError(const fs::path& path, std::string_view action, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrCat(path.string(), ": cannot ", action));
}

fs::path WithSuffix(fs::path path, std::string_view suffix) { return path += suffix; }

absl::NoDestructor<std::function<int(const fs::path&)>> file_fault;

absl::Status Fault(const fs::path& path, std::string_view action) {
  const int error = *file_fault ? (*file_fault)(path) : 0;
  return error == 0 ? absl::OkStatus() : SystemError(path, action, error);
}

// Makes a rename of `path` survive a power cut.
absl::Status SyncParent(const fs::path& path) {
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  ASSIGN_OR_RETURN(const Descriptor folder, OpenFile(parent, O_RDONLY | O_DIRECTORY));
  RETURN_IF_ERROR(Fault(parent, "sync"));
  // Some network file systems cannot sync a folder.
  if (fsync(folder.get()) != 0 && errno != EINVAL) return SystemError(parent, "sync");
  return absl::OkStatus();
}

absl::Status WriteAndSync(const fs::path& path, std::span<const std::string_view> pieces) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  for (const std::string_view piece : pieces) RETURN_IF_ERROR(WriteAll(file, path, piece));
  return Sync(file, path);
}

// Moves `fresh` to `path`, and what was there, if anything, to `fresh`.
absl::Status Exchange(const fs::path& fresh, const fs::path& path) {
  RETURN_IF_ERROR(Fault(path, "replace"));
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    return absl::OkStatus();
  }
  if (!Exists(path)) return Rename(fresh, path);
  // NFS cannot exchange. A crash between these renames leaves the old folder under `aside`.
  const fs::path aside = WithSuffix(path, absl::StrCat(".old", kPartialSuffix));
  std::error_code ignored;
  fs::remove_all(aside, ignored);
  RETURN_IF_ERROR(Rename(path, aside));
  if (absl::Status status = Rename(fresh, path); !status.ok()) {
    fs::rename(aside, path, ignored);
    return status;
  }
  return Rename(aside, fresh);
}

}  // namespace

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

bool Exists(const fs::path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored);
}

absl::StatusOr<Descriptor> OpenFile(const fs::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError(path, "open");
  return Descriptor(descriptor);
}

absl::Status WriteAll(const Descriptor& file, const fs::path& path, std::string_view bytes) {
  RETURN_IF_ERROR(Fault(path, "write"));
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError(path, "write");
    if (written > 0) bytes.remove_prefix(written);
    NoteProgress();
  }
  return absl::OkStatus();
}

absl::Status Sync(const Descriptor& file, const fs::path& path) {
  RETURN_IF_ERROR(Fault(path, "sync"));
  return fsync(file.get()) == 0 ? absl::OkStatus() : SystemError(path, "sync");
}

absl::Status ForEachPiece(const fs::path& path,
                          absl::FunctionRef<absl::Status(std::string_view)> visit) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_RDONLY));
  std::array<char, 1 << 16> buffer;
  while (const ssize_t size = read(file.get(), buffer.data(), buffer.size())) {
    if (size < 0 && errno != EINTR) return SystemError(path, "read");
    if (size > 0) RETURN_IF_ERROR(visit(std::string_view(buffer.data(), size)));
    NoteProgress();
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, int64_t max_bytes) {
  std::string contents;
  const auto add = [&](std::string_view piece) {
    contents.append(piece);
    if (std::ssize(contents) <= max_bytes) return absl::OkStatus();
    return BadInput(path.string(), ": larger than the limit of ", max_bytes, " bytes");
  };
  RETURN_IF_ERROR(ForEachPiece(path, add));
  return contents;
}

absl::Status WriteFile(const fs::path& path, std::span<const std::string_view> pieces) {
  const fs::path partial = WithSuffix(path, kPartialSuffix);
  absl::Status status = WriteAndSync(partial, pieces);
  if (status.ok()) status = Rename(partial, path);
  if (status.ok()) return SyncParent(path);
  unlink(partial.c_str());
  return status;
}

absl::Status WriteFile(const fs::path& path, std::string_view contents) {
  return WriteFile(path, std::span(&contents, 1));
}

absl::StatusOr<FileContents> ReadFiles(const fs::path& folder, std::span<const char* const> names) {
  FileContents files;
  for (const char* name : names) {
    if (!Exists(folder / name)) continue;
    ASSIGN_OR_RETURN(files[name], ReadFile(folder / name, kMaxSmallFileBytes));
  }
  return files;
}

absl::Status WriteFiles(const fs::path& folder, const FileContents& files) {
  for (const auto& [name, contents] : files) RETURN_IF_ERROR(WriteFile(folder / name, contents));
  return absl::OkStatus();
}

absl::Status MakeFolder(const fs::path& path) {
  RETURN_IF_ERROR(Fault(path, "make this folder"));
  std::error_code error;
  fs::create_directories(path, error);
  return error ? SystemError(path, "make this folder", error.value()) : absl::OkStatus();
}

absl::Status PublishFolder(const fs::path& path,
                           absl::FunctionRef<absl::Status(const fs::path&)> fill) {
  const fs::path partial = WithSuffix(path, kPartialSuffix);
  std::error_code ignored;
  fs::remove_all(partial, ignored);
  absl::Status status = MakeFolder(partial);
  if (status.ok()) status = fill(partial);
  if (status.ok()) status = Exchange(partial, path);
  if (status.ok()) status = SyncParent(path);
  fs::remove_all(partial, ignored);
  return status;
}

absl::Status Rename(const fs::path& from, const fs::path& to) {
  RETURN_IF_ERROR(Fault(to, "replace"));
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError(to, "replace");
}

absl::StatusOr<fs::path> SetAside(const fs::path& path, std::string_view suffix) {
  fs::path aside = WithSuffix(path, suffix);
  for (int number = 2; Exists(aside); ++number)
    aside = WithSuffix(path, absl::StrCat(".", number, suffix));
  RETURN_IF_ERROR(Rename(path, aside));
  return aside;
}

absl::Status RemoveFolder(const fs::path& path) {
  const fs::path partial = WithSuffix(path, kPartialSuffix);
  RETURN_IF_ERROR(Rename(path, partial));
  RETURN_IF_ERROR(Fault(partial, "remove"));
  std::error_code error;
  fs::remove_all(partial, error);
  return error ? SystemError(partial, "remove", error.value()) : absl::OkStatus();
}

void SetFileFaultForTesting(std::function<int(const fs::path&)> fault) {
  *file_fault = std::move(fault);
}

}  // namespace lockstep
