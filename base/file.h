// Whole-file reads, and writes that a crash leaves either old or new.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace lockstep {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int value = -1) : value_(value) {}
  Descriptor(Descriptor&& other) noexcept : value_(std::exchange(other.value_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(value_, other.value_);
    return *this;
  }
  ~Descriptor();

  int get() const { return value_; }

 private:
  int value_;
};

// It also returns false if that cannot be found out.
bool Exists(const std::filesystem::path& path);

// Calls open(2). An error names the file.
absl::StatusOr<Descriptor> OpenFile(const std::filesystem::path& path, int flags);

// Writes all of `bytes`. `path` is for the error message.
absl::Status WriteAll(const Descriptor& file, const std::filesystem::path& path,
                      std::string_view bytes);

absl::Status Sync(const Descriptor& file, const std::filesystem::path& path);

// Calls `visit` with the file's bytes, a piece at a time.
absl::Status ForEachPiece(const std::filesystem::path& path,
                          absl::FunctionRef<absl::Status(std::string_view)> visit);

// Refuses a file of more than `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path,
                                     int64_t max_bytes = int64_t{1} << 30);

// Writes the contents beside `path`, syncs, and renames.
absl::Status WriteFile(const std::filesystem::path& path, std::string_view contents);
// It does the same for contents that `produce` gives a piece at a time.
using PieceWriter = absl::FunctionRef<absl::Status(std::string_view)>;
absl::Status WriteFile(const std::filesystem::path& path,
                       absl::FunctionRef<absl::Status(PieceWriter write)> produce);

// Writes a file that the user has named. What is there stays what it is: a link, a pipe or a
// device.
absl::Status WriteThrough(const std::filesystem::path& path, std::string_view contents);

// Small files that a model folder passes on unchanged, such as a tokenizer's, by name.
using FileContents = std::map<std::string, std::string>;
inline constexpr int64_t kMaxSmallFileBytes = 64 << 20;

// Reads the files among `names` that the folder has.
absl::StatusOr<FileContents> ReadFiles(const std::filesystem::path& folder,
                                       std::span<const char* const> names);
absl::Status WriteFiles(const std::filesystem::path& folder, const FileContents& files);

absl::Status MakeFolder(const std::filesystem::path& path);

// Lets `fill` write a new folder, which then takes the place of `path`. Whatever the old folder has
// under other names moves into the new one; after a crash, the next call finishes that move. After
// an error `path` is whole: the old folder, or the new one if only the last steps failed.
absl::Status PublishFolder(const std::filesystem::path& path,
                           absl::FunctionRef<absl::Status(const std::filesystem::path&)> fill);

absl::Status Rename(const std::filesystem::path& from, const std::filesystem::path& to);

// Adds `suffix` to its name, and a number if that is taken. Returns the new path.
absl::StatusOr<std::filesystem::path> SetAside(const std::filesystem::path& path,
                                               std::string_view suffix);

// Sets `path` aside as NAME.earlier, unless it is absent or empty, with a warning that gives
// `reason`, such as "is from an earlier start".
absl::Status KeepEarlier(const std::filesystem::path& path, std::string_view reason);

// Removes the folder with its entries of these names. Any other entries stay, in NAME.kept. A crash
// leaves the folder whole, or else under another name.
absl::Status RemoveFolder(const std::filesystem::path& path,
                          const std::set<std::string>& own_names);

// This suffix marks a file or folder that is being written or removed.
inline constexpr std::string_view kPartialSuffix = ".partial";

// The seam at which tests fill the disk or cut the power. `fault` runs before each change to a
// file or folder, and returns an errno with which that fails, or 0. Null turns it off.
void SetFileFaultForTesting(std::function<int(const std::filesystem::path&)> fault);

}  // namespace lockstep
