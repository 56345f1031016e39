// Memory that the ranks of one machine share. It is a file without a name (memfd_create), so no
// other user can open it, /dev/shm does not limit it, and it goes with its last process.
#pragma once

#include <absl/status/statusor.h>
#include <sys/mman.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "base/file.h"

namespace lockstep::shm {

// Whole pages of the file.
struct Extent {
  int64_t offset = 0;
  int64_t bytes = 0;
};

int64_t WholePages(int64_t bytes);

// The system charges a page to whichever processes map it at the moment. Buffers are mapped and
// released in runs of this size, so that no rank seems to hold those of all.
inline constexpr int64_t kRunBytes = 8 << 20;

struct Unmap {
  void operator()(std::byte* data) const { munmap(data, bytes); }
  int64_t bytes;
};
using Mapping = std::unique_ptr<std::byte, Unmap>;

// A test whose ranks are threads overrides what tells processes apart.
class SharedFile {
 public:
  explicit SharedFile(Descriptor file) : file_(std::move(file)) {}
  SharedFile(SharedFile&&) = default;
  SharedFile& operator=(SharedFile&&) = default;
  virtual ~SharedFile() = default;

  // Fails if this process's limits would not let the file grow to `expected_bytes` and be mapped.
  static absl::StatusOr<SharedFile> Create(int64_t expected_bytes);

  // Backs the extent with zeros now, so that no later access can fail.
  absl::Status Reserve(Extent extent) const;
  void Release(Extent extent) const;
  virtual absl::StatusOr<Mapping> Map(Extent extent) const;

  // Presence is a lock on a byte of the file, which the kernel drops when the process dies.
  absl::Status SetPresent(int rank, bool present) const;
  virtual bool IsPresent(int other_rank) const;

  // The file goes to other processes of the same user over a Unix socket with an abstract name,
  // which reaches as far as the network namespace. Call first, and then Offer and Take.
  static absl::StatusOr<Descriptor> Listen(const std::string& name);
  static absl::StatusOr<Descriptor> Call(const std::string& name);
  absl::Status Offer(const Descriptor& listener, int callers) const;
  static absl::StatusOr<SharedFile> Take(const Descriptor& call);

 private:
  Descriptor file_;
};

}  // namespace lockstep::shm
