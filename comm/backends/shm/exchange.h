// Collectives on buffers in a shared file.
//
// A rank posts where its buffer lies, and goes on. Once all have posted, whichever ranks are
// waiting take the collective's chunks in turn, and each does a chunk for everyone. So a rank that
// is early reduces the buckets of one that still computes, and no thread is needed.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <deque>
#include <map>
#include <memory>
#include <vector>

#include "comm/backends/shm/combine.h"
#include "comm/backends/shm/shared_file.h"
#include "comm/operation.h"

namespace lockstep::shm {

// A rank's own part of the file.
struct Buffer {
  ~Buffer() { file->Release(extent); }

  std::shared_ptr<const SharedFile> file;
  Extent extent;
  Mapping data;
};

// What all ranks must agree on.
struct Task {
  Operation operation;
  Element element = Element::kBytes;
  int64_t bytes = 0;

  bool operator==(const Task&) const = default;
};

// For one thread at a time, but for Abort.
class Exchange {
 public:
  static constexpr size_t kMaxPosted = 256;

  // A rank that `spins` polls for a moment before it sleeps. All ranks must have joined before one
  // posts.
  static absl::StatusOr<std::unique_ptr<Exchange>> Join(std::shared_ptr<const SharedFile> file,
                                                        int rank, int ranks, bool spins);
  ~Exchange();

  absl::StatusOr<std::unique_ptr<Buffer>> Allocate(int64_t bytes);
  // Enters a run of another rank's buffer in this process's page tables.
  absl::Status Touch(Extent buffer, int64_t start, int64_t bytes);
  bool Owns(const Buffer& buffer) const { return buffer.file == file_; }

  // `data` lies in `buffer`, which stays until the task is finished. A barrier has neither. Fewer
  // than kMaxPosted tasks are unfinished.
  void Post(const Task& task, const Buffer* buffer, std::byte* data);

  // Works on the oldest unfinished task until it is done on all ranks. An error fails them all.
  absl::Status FinishOldest(Deadline deadline);

  void Abort();

 private:
  struct Board;
  struct Desk;
  struct Posted {
    Task task;
    std::byte* data;
  };

  Exchange(std::shared_ptr<const SharedFile> file, int rank, int ranks, bool spins);

  Board& board() const;
  Desk& desk(int rank) const;
  int64_t HeaderBytes() const;
  bool AllPosted(int64_t number) const;
  void WakeSleepers() const;
  absl::Status Await(absl::FunctionRef<bool()> condition, Deadline deadline);
  absl::Status Finish(const Posted& own, Deadline deadline);
  absl::StatusOr<std::byte*> PeerBuffer(Extent buffer);
  absl::Status FindArrays(const Posted& own);
  void DoChunk(const Task& task, int part, int64_t offset, int64_t bytes);

  const std::shared_ptr<const SharedFile> file_;
  const int rank_;
  const int ranks_;
  const bool spins_;
  Mapping header_;
  std::map<int64_t, Mapping> peer_buffers_;  // By offset.
  std::deque<Posted> unfinished_;
  int64_t finished_tasks_ = 0;
  int64_t finished_chunks_ = 0;
  std::vector<std::byte*> arrays_;  // Each rank's data for the oldest task.
  std::vector<std::byte*> chunks_;  // And for the present chunk.
};

}  // namespace lockstep::shm
