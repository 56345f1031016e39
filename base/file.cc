#include "base/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdio>

#include "base/status.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

absl::Status SystemError(const fs::path& path, std::string_view action, int error = errno) {
  return absl::ErrnoToStatus(error, absl::StrCat(path.string(), ": cannot ", action));
}

fs::path WithSuffix(fs::path path, std::string_view suffix) { return path += suffix; }

absl::Status Rename(const fs::path& from, const fs::path& to) {
  return rename(from.c_str(), to.c_str()) == 0 ? absl::OkStatus() : SystemError(to, "replace");
}

// Makes a rename of `path` survive a power cut.
absl::Status SyncParent(const fs::path& path) {
  const fs::path parent = path.has_parent_path() ? path.parent_path() : ".";
  ASSIGN_OR_RETURN(const Descriptor folder, OpenFile(parent, O_RDONLY | O_DIRECTORY));
  // Some network file systems cannot sync a folder.
  if (fsync(folder.get()) != 0 && errno != EINVAL) return SystemError(parent, "sync");
  return absl::OkStatus();
}

absl::Status WriteAndSync(const fs::path& path, std::span<const std::string_view> pieces) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC));
  for (const std::string_view piece : pieces) RETURN_IF_ERROR(WriteAll(file, path, piece));
  return fsync(file.get()) == 0 ? absl::OkStatus() : SystemError(path, "sync");
}

// Moves `fresh` to `path`, and what was there, if anything, to `fresh`.
absl::Status Exchange(const fs::path& fresh, const fs::path& path) {
  if (renameat2(AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str(), RENAME_EXCHANGE) == 0) {
    return absl::OkStatus();
  }
  std::error_code ignored;
  if (!fs::exists(path, ignored)) return Rename(fresh, path);
  // NFS cannot exchange. A crash between these renames leaves the old folder under `aside`.
  const fs::path aside = WithSuffix(path, ".old");
  fs::remove_all(aside, ignored);
  RETURN_IF_ERROR(Rename(path, aside));
  RETURN_IF_ERROR(Rename(fresh, path));
  return Rename(aside, fresh);
}

}  // namespace

Descriptor::~Descriptor() {
  if (value_ >= 0) close(value_);
}

absl::StatusOr<Descriptor> OpenFile(const fs::path& path, int flags) {
  const int descriptor = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (descriptor < 0) return SystemError(path, "open");
  return Descriptor(descriptor);
}

absl::Status WriteAll(const Descriptor& file, const fs::path& path, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.get(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return SystemError(path, "write");
    if (written > 0) bytes.remove_prefix(written);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::string> ReadFile(const fs::path& path, int64_t max_bytes) {
  ASSIGN_OR_RETURN(const Descriptor file, OpenFile(path, O_RDONLY));
  std::string contents;
  std::array<char, 1 << 16> buffer;
  while (const ssize_t size = read(file.get(), buffer.data(), buffer.size())) {
    if (size < 0 && errno != EINTR) return SystemError(path, "read");
    if (size > 0) contents.append(buffer.data(), size);
    if (std::ssize(contents) > max_bytes) {
      return BadInput(path.string(), ": larger than the limit of ", max_bytes, " bytes");
    }
  }
  return contents;
}

absl::Status WriteFile(const fs::path& path, std::span<const std::string_view> pieces) {
  const fs::path partial = WithSuffix(path, ".partial");
  absl::Status status = WriteAndSync(partial, pieces);
  if (status.ok()) status = Rename(partial, path);
  if (status.ok()) return SyncParent(path);
  unlink(partial.c_str());
  return status;
}

absl::Status WriteFile(const fs::path& path, std::string_view contents) {
  return WriteFile(path, std::span(&contents, 1));
}

absl::Status MakeFolder(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  return error ? SystemError(path, "make this folder", error.value()) : absl::OkStatus();
}

absl::Status PublishFolder(const fs::path& path,
                           absl::FunctionRef<absl::Status(const fs::path&)> fill) {
  const fs::path partial = WithSuffix(path, ".partial");
  std::error_code ignored;
  fs::remove_all(partial, ignored);
  absl::Status status = MakeFolder(partial);
  if (status.ok()) status = fill(partial);
  if (status.ok()) status = Exchange(partial, path);
  if (status.ok()) status = SyncParent(path);
  fs::remove_all(partial, ignored);
  return status;
}

}  // namespace lockstep
