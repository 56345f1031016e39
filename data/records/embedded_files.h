// Gives each file that a Parquet column embeds a place from which it can be read alone.
#pragma once

#include <absl/status/statusor.h>

#include <string>
#include <vector>

#include "data/records/parquet_file.h"

namespace lockstep {

class EmbeddedFiles {
 public:
  // A file that is stored as it is stays where it is. One in a compressed or encoded page would
  // cost the decoding of that whole page at each read, so those are unpacked once, into a file in
  // Lockstep's cache that lasts until the Parquet file changes.
  static absl::StatusOr<EmbeddedFiles> Locate(const std::string& path, ParquetFile& file, int leaf);

  // {"file": ..., "offset": ..., "size": ...}, or null for a row without a file.
  Json PlaceOf(int64_t row) const;

 private:
  struct Place {
    int64_t offset;
    int64_t size;
    int64_t is_unpacked;
  };

  bool LoadPlaces(const std::string& stamp);
  absl::Status Unpack(ParquetFile& file, int leaf, const std::string& stamp);

  std::string path_;
  std::string unpacked_path_;
  std::vector<Place> places_;
};

}  // namespace lockstep
