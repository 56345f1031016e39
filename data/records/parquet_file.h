// What Lockstep needs of Arrow's Parquet reader, in types that need none of Arrow's headers.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace lockstep {

// A column of values. One of a struct or a list is a leaf under a top-level field.
struct ParquetLeaf {
  enum class Kind {
    kNumber,  // One for each row.
    kBytes,   // One string of bytes for each row, which is not marked as text.
    kOther,
  };

  std::string field;
  Kind kind;
};

struct ParquetBytes {
  std::string_view bytes;
  // Where the bytes lie in the file, if they are stored there as they are.
  std::optional<int64_t> offset;
};

// Both readers go through the rows in order, hold a page or a few rows at a time, and stop at the
// first error of `visit`.
class ParquetFile {
 public:
  virtual ~ParquetFile() = default;

  virtual std::vector<ParquetLeaf> leaves() const = 0;

  // Each row is an object with the fields of those leaves. Its texts may be invalid UTF-8.
  virtual absl::Status ForEachRow(const std::vector<int>& leaves,
                                  absl::FunctionRef<absl::Status(Json)> visit) = 0;

  // For a leaf of the kind kBytes. A null has no bytes. They are valid during the call alone.
  virtual absl::Status ForEachValue(int leaf,
                                    absl::FunctionRef<absl::Status(ParquetBytes)> visit) = 0;
};

// Arrow's module exports a pointer to such a function, as kLockstepOpenParquet.
using OpenParquet = absl::StatusOr<std::unique_ptr<ParquetFile>> (*)(const std::string& path);

}  // namespace lockstep
