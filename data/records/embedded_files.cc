#include "data/records/embedded_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "base/file.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/random.h"
#include "base/status.h"
#include "base/text/text.h"

namespace lockstep {
namespace {

namespace fs = std::filesystem;

// An unpacked file has the embedded files, a Place for each row, the number of rows, and this
// stamp of the Parquet file.
std::string StampOf(const std::string& path) {
  struct stat about{};
  stat(path.c_str(), &about);
  return absl::StrCat("version 1 of ", about.st_size, " bytes from ", about.st_ctim.tv_sec, ".",
                      about.st_ctim.tv_nsec);
}

template <typename T>
std::string_view BytesOf(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace

absl::StatusOr<EmbeddedFiles> EmbeddedFiles::Locate(const std::string& path, ParquetFile& file,
                                                    int leaf) {
  EmbeddedFiles files;
  files.path_ = fs::absolute(path);
  absl::Status in_place = file.ForEachValue(leaf, [&](ParquetBytes value) {
    NoteProgress();
    files.places_.push_back({value.offset.value_or(0), std::ssize(value.bytes), 0});
    return value.offset || value.bytes.empty() ? absl::OkStatus() : absl::CancelledError();
  });
  if (in_place.ok()) return files;
  if (!absl::IsCancelled(in_place)) return in_place;

  const fs::path folder = CacheFolder("unpacked_parquet");
  const std::string advice = "its audio is compressed, and is unpacked into LOCKSTEP_CACHE";
  if (folder.empty()) return BadInput(advice, "; set that to a folder");
  files.unpacked_path_ =
      fs::absolute(folder) /
      absl::StrCat(absl::Hex(RandomKey(leaf).With(fs::canonical(path).native()).bits()));
  const std::string stamp = StampOf(path);
  if (files.LoadPlaces(stamp)) return files;
  RETURN_IF_ERROR(At(advice, MakeFolder(folder)));
  // Ranks that another launcher started are all here at once.
  ASSIGN_OR_RETURN(const Descriptor lock,
                   At(advice, OpenFile(folder / "lock", O_WRONLY | O_CREAT)));
  flock(lock.get(), LOCK_EX);
  if (!files.LoadPlaces(stamp)) RETURN_IF_ERROR(files.Unpack(file, leaf, stamp));
  return files;
}

bool EmbeddedFiles::LoadPlaces(const std::string& stamp) {
  std::ifstream unpacked(unpacked_path_, std::ios::binary);
  std::string stored(stamp.size(), '\0');
  uint64_t rows = 0;
  const int64_t places_end = unpacked.seekg(-std::ssize(stamp) - 8, std::ios::end).tellg();
  unpacked.read(reinterpret_cast<char*>(&rows), 8).read(stored.data(), std::ssize(stored));
  if (!unpacked || stored != stamp || rows > places_end / sizeof(Place)) return false;
  places_.resize(rows);
  const int64_t bytes = rows * sizeof(Place);
  return unpacked.seekg(places_end - bytes)
      .read(reinterpret_cast<char*>(places_.data()), bytes)
      .good();
}

absl::Status EmbeddedFiles::Unpack(ParquetFile& file, int leaf, const std::string& stamp) {
  std::cerr << absl::StrCat("note: unpacking the compressed audio of ", Printable(path_), " into ",
                            Printable(unpacked_path_), "; LOCKSTEP_CACHE names another place\n");
  const std::string partial = absl::StrCat(unpacked_path_, kPartialSuffix);
  ASSIGN_OR_RETURN(const Descriptor unpacked, OpenFile(partial, O_WRONLY | O_CREAT | O_TRUNC));
  places_.clear();
  int64_t end = 0;
  absl::Status status = file.ForEachValue(leaf, [&](ParquetBytes value) {
    places_.push_back({value.offset.value_or(end), std::ssize(value.bytes), !value.offset});
    if (value.offset) return absl::OkStatus();
    end += std::ssize(value.bytes);
    return WriteAll(unpacked, partial, value.bytes);
  });
  const uint64_t rows = places_.size();
  if (status.ok())
    status =
        WriteAll(unpacked, partial,
                 absl::StrCat(BytesOf(std::span(places_)), BytesOf(std::span(&rows, 1)), stamp));
  if (status.ok()) status = Sync(unpacked, partial);
  if (status.ok()) return Rename(partial, unpacked_path_);
  unlink(partial.c_str());
  return status;
}

Json EmbeddedFiles::PlaceOf(int64_t row) const {
  if (row >= std::ssize(places_) || places_[row].size == 0) return nullptr;
  const auto& [offset, size, is_unpacked] = places_[row];
  return {{"file", is_unpacked != 0 ? unpacked_path_ : path_}, {"offset", offset}, {"size", size}};
}

}  // namespace lockstep
