#include "base/file.h"

#include <absl/base/no_destructor.h>
#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <vector>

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

absl::Status WriteAndSync(const fs::path& path,
                          absl::FunctionRef<absl::Status(PieceWriter)> produce) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  RETURN_IF_ERROR(produce([&](std::string_view piece) { return WriteAll(file, path, piece); }));
  return Sync(file, path);
}

absl::StatusOr<std::vector<fs::path>> Entries(const fs::path& folder) {
  std::error_code error;
  const fs::directory_iterator entries(folder, error);
  if (error) return SystemError(folder, "list", error.value());
  return std::vector<fs::path>(begin(entries), end(entries));
}

// Removes a file, a link or an empty folder.
absl::Status Remove(const fs::path& path) {
  RETURN_IF_ERROR(Fault(path, "remove"));
  return remove(path.c_str()) == 0 ? absl::OkStatus() : SystemError(path, "remove");
}

// Moves `fresh` to `path`, and the folder that was there, if any, to `replaced`.
absl::Status Exchange(const fs::path& fresh, const fs::path& path, const fs::path& replaced) {
  if (!Exists(path)) return Rename(fresh, path);
  // The old folder must never have the partial name, under which everything is removed.
  RETURN_IF_ERROR(Rename(fresh, replaced));
  RETURN_IF_ERROR(Fault(path, "replace"));
  if (renameat2(AT_FDCWD, replaced.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0)
    return absl::OkStatus();
  // NFS cannot exchange. After a crash between the last two renames, `path` is missing.
  RETURN_IF_ERROR(Rename(replaced, fresh));
  RETURN_IF_ERROR(Rename(path, replaced));
  return Rename(fresh, path);
}

// Moves into `path` whatever `replaced` has under other names, and removes the rest.
absl::Status Absorb(const fs::path& replaced, const fs::path& path) {
  std::error_code ignored;
  const fs::file_status kind = fs::symlink_status(replaced, ignored);
  if (!fs::exists(kind)) return absl::OkStatus();
  if (!fs::exists(fs::symlink_status(path, ignored))) return Rename(replaced, path);
  if (fs::is_directory(kind)) {
    ASSIGN_OR_RETURN(const std::vector<fs::path> entries, Entries(replaced));
    for (const fs::path& entry : entries) RETURN_IF_ERROR(Absorb(entry, path / entry.filename()));
  }
  return Remove(replaced);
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

absl::Status WriteFile(const fs::path& path, absl::FunctionRef<absl::Status(PieceWriter)> produce) {
  const fs::path partial = WithSuffix(path, kPartialSuffix);
  absl::Status status = WriteAndSync(partial, produce);
  if (status.ok()) status = Rename(partial, path);
  if (status.ok()) return SyncParent(path);
  unlink(partial.c_str());
  return status;
}

absl::Status WriteFile(const fs::path& path, std::string_view contents) {
  return WriteFile(path, [&](PieceWriter write) { return write(contents); });
}

absl::Status WriteThrough(const fs::path& path, std::string_view contents) {
  std::error_code ignored;
  if (!fs::exists(fs::symlink_status(path, ignored))) return WriteFile(path, contents);
  // Opened again, standard output would be written from its start a second time.
  const bool is_output = fs::equivalent(path, "/dev/stdout", ignored);
  ASSIGN_OR_RETURN(const Descriptor file, is_output ? Descriptor(dup(STDOUT_FILENO))
                                                    : OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  return WriteAll(file, path, contents);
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
  std::error_code ignored;
  if (fs::is_symlink(path, ignored)) RETURN_IF_ERROR(SetAside(path, ".earlier").status());
  const fs::path partial = WithSuffix(path, kPartialSuffix);
  const fs::path replaced = WithSuffix(path, ".replaced");
  RETURN_IF_ERROR(Absorb(replaced, path));
  fs::remove_all(partial, ignored);
  absl::Status status = MakeFolder(partial);
  if (status.ok()) status = fill(partial);
  if (status.ok()) status = Exchange(partial, path, replaced);
  if (status.ok()) status = SyncParent(path);
  fs::remove_all(partial, ignored);
  status.Update(Absorb(replaced, path));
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

absl::Status KeepEarlier(const fs::path& path, std::string_view reason) {
  if (std::error_code error; fs::is_empty(path, error) || error) return absl::OkStatus();
  ASSIGN_OR_RETURN(const fs::path aside, SetAside(path, ".earlier"));
  std::cerr << absl::StrCat("warning: ", path.string(), " ", reason, ", and is now ",
                            aside.string(), "\n");
  return absl::OkStatus();
}

absl::Status RemoveFolder(const fs::path& path, const std::set<std::string>& own_names) {
  ASSIGN_OR_RETURN(std::vector<fs::path> own, Entries(path));
  if (std::erase_if(own, [&](auto& entry) { return !own_names.contains(entry.filename()); }) > 0) {
    ASSIGN_OR_RETURN(const fs::path kept, SetAside(path, ".kept"));
    for (const fs::path& entry : own) RETURN_IF_ERROR(Remove(kept / entry.filename()));
    return absl::OkStatus();
  }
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
