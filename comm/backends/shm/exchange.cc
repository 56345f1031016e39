#include "comm/backends/shm/exchange.h"

#include <absl/time/time.h>
#include <hwy/cache_control.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <climits>
#include <cstring>

#include "base/status.h"
#include "comm/launch/rendezvous.h"

namespace lockstep::shm {
namespace {

using Clock = std::chrono::steady_clock;

// About what a few wake-ups cost.
constexpr std::chrono::microseconds kSpinTime(200);
// Between a sleeper's checks that the other ranks live.
constexpr std::chrono::milliseconds kNap(100);
// Processors fetch cache lines in pairs.
constexpr size_t kLinePair = 128;

// Small enough to share a task out evenly, and large enough that taking one costs nothing.
int64_t ChunkBytes(int64_t bytes, int ranks) {
  return std::clamp<int64_t>(WholePages(bytes / (4 * ranks)), 16 << 10, 256 << 10);
}

}  // namespace

// The file starts with the board and a desk for each rank. Chunks are numbered through all tasks,
// so no counter is ever reset.
struct Exchange::Board {
  alignas(kLinePair) std::atomic<int64_t> taken_chunks;
  alignas(kLinePair) std::atomic<int64_t> done_chunks;
  alignas(kLinePair) std::atomic<uint32_t> wake_ups;  // A futex.
  std::atomic<int> sleepers;
  std::atomic<int> failed;  // 1 + the rank that caused it, or 0.
  std::atomic<int64_t> allocated_bytes;
};

struct Exchange::Desk {
  struct Note {
    Task task;
    Extent buffer;
    int64_t start;  // In the buffer.
  };

  alignas(kLinePair) std::atomic<int64_t> posted_tasks;
  std::array<Note, kMaxPosted> notes;
};

Exchange::Exchange(std::shared_ptr<const SharedFile> file, int rank, int ranks, bool spins)
    : file_(std::move(file)),
      rank_(rank),
      ranks_(ranks),
      spins_(spins),
      arrays_(ranks),
      chunks_(ranks) {}

Exchange::~Exchange() {
  // The others must not work on buffers that are about to go.
  if (!unfinished_.empty()) Abort();
  file_->SetPresent(rank_, false).IgnoreError();
}

absl::StatusOr<std::unique_ptr<Exchange>> Exchange::Join(std::shared_ptr<const SharedFile> file,
                                                         int rank, int ranks, bool spins) {
  std::unique_ptr<Exchange> exchange(new Exchange(std::move(file), rank, ranks, spins));
  const Extent header{.bytes = exchange->HeaderBytes()};
  RETURN_IF_ERROR(exchange->file_->Reserve(header));
  ASSIGN_OR_RETURN(exchange->header_, exchange->file_->Map(header));
  RETURN_IF_ERROR(exchange->file_->SetPresent(rank, true));
  return exchange;
}

Exchange::Board& Exchange::board() const { return *reinterpret_cast<Board*>(header_.get()); }

Exchange::Desk& Exchange::desk(int rank) const {
  return reinterpret_cast<Desk*>(header_.get() + sizeof(Board))[rank];
}

int64_t Exchange::HeaderBytes() const { return WholePages(sizeof(Board) + ranks_ * sizeof(Desk)); }

absl::StatusOr<std::unique_ptr<Buffer>> Exchange::Allocate(int64_t bytes) {
  bytes = WholePages(std::max<int64_t>(bytes, 1));
  const Extent extent{HeaderBytes() + board().allocated_bytes.fetch_add(bytes), bytes};
  auto buffer = std::make_unique<Buffer>(file_, extent);
  RETURN_IF_ERROR(file_->Reserve(extent));
  ASSIGN_OR_RETURN(buffer->data, file_->Map(extent));
  return buffer;
}

absl::StatusOr<std::byte*> Exchange::PeerBuffer(Extent buffer) {
  Mapping& mapping = peer_buffers_[buffer.offset];
  if (!mapping) {
    ASSIGN_OR_RETURN(mapping, file_->Map(buffer));
  }
  return mapping.get();
}

absl::Status Exchange::Touch(Extent buffer, int64_t start, int64_t bytes) {
  ASSIGN_OR_RETURN(const volatile std::byte* data, PeerBuffer(buffer));
  for (int64_t at = start; at < start + bytes; at += WholePages(1)) static_cast<void>(data[at]);
  return absl::OkStatus();
}

void Exchange::Post(const Task& task, const Buffer* buffer, std::byte* data) {
  const int64_t number = finished_tasks_ + std::ssize(unfinished_);
  desk(rank_).notes[number % kMaxPosted] =
      buffer != nullptr ? Desk::Note{task, buffer->extent, data - buffer->data.get()}
                        : Desk::Note{.task = task};
  unfinished_.push_back({task, data});
  desk(rank_).posted_tasks = number + 1;
  if (board().sleepers > 0 && AllPosted(number)) WakeSleepers();
}

bool Exchange::AllPosted(int64_t number) const {
  for (int rank = 0; rank < ranks_; ++rank) {
    if (desk(rank).posted_tasks <= number) return false;
  }
  return true;
}

void Exchange::WakeSleepers() const {
  if (board().sleepers == 0) return;
  ++board().wake_ups;
  syscall(SYS_futex, &board().wake_ups, FUTEX_WAKE, INT_MAX);
}

void Exchange::Abort() {
  int none = 0;
  board().failed.compare_exchange_strong(none, 1 + rank_);
  WakeSleepers();
}

absl::Status Exchange::Await(absl::FunctionRef<bool()> condition, Deadline deadline) {
  const Deadline start = Clock::now();
  for (Deadline now = start, next_check = start + kNap; !condition(); now = Clock::now()) {
    if (const int failed = board().failed; failed > 0)
      return absl::UnavailableError(absl::StrCat("rank ", failed - 1, " failed or is gone"));
    if (now >= deadline) {
      std::vector<int> late;
      for (int rank = 0; rank < ranks_; ++rank) {
        if (desk(rank).posted_tasks <= finished_tasks_) late.push_back(rank);
      }
      return absl::DeadlineExceededError(
          absl::StrCat("a collective missed its deadline",
                       late.empty() ? "" : ": " + NamedRanks(late) + " had not started it"));
    }
    if (spins_ && now < start + kSpinTime) {
      hwy::Pause();
      continue;
    }
    if (now >= next_check) {
      next_check = now + kNap;
      for (int rank = 0; rank < ranks_; ++rank) {
        // A rank may also leave because the task is done.
        if (int none = 0; rank != rank_ && !file_->IsPresent(rank) && !condition())
          board().failed.compare_exchange_strong(none, 1 + rank);
      }
    }
    // Whoever changes the condition after this rank is counted also changes the futex.
    ++board().sleepers;
    const uint32_t wake_ups = board().wake_ups;
    const timespec nap = absl::ToTimespec(absl::FromChrono(std::min(next_check, deadline) - now));
    if (!condition() && board().failed == 0)
      syscall(SYS_futex, &board().wake_ups, FUTEX_WAIT, wake_ups, &nap);
    --board().sleepers;
  }
  return absl::OkStatus();
}

absl::Status Exchange::FinishOldest(Deadline deadline) {
  absl::Status status = Finish(unfinished_.front(), deadline);
  if (!status.ok()) {
    Abort();
    return status;
  }
  unfinished_.pop_front();
  ++finished_tasks_;
  return status;
}

absl::Status Exchange::Finish(const Posted& own, Deadline deadline) {
  const int parts = own.task.operation.HasParts() ? ranks_ : 1;
  const int64_t part_bytes = own.task.bytes / parts;
  const int64_t chunk_bytes = ChunkBytes(own.task.bytes, ranks_);
  const int64_t chunks_in_part = std::max<int64_t>(1, (part_bytes + chunk_bytes - 1) / chunk_bytes);
  const int64_t first = finished_chunks_;
  const int64_t end = first + parts * chunks_in_part;
  // A rank that has failed may have freed its buffer.
  RETURN_IF_ERROR(Await(
      [&] {
        return board().done_chunks >= end || (board().failed == 0 && AllPosted(finished_tasks_));
      },
      deadline));
  int64_t done = 0;
  for (int64_t chunk = board().taken_chunks; chunk < end;) {
    if (!board().taken_chunks.compare_exchange_weak(chunk, chunk + 1)) continue;
    // Only while it holds a chunk can a rank be sure that the notes are still this task's.
    if (done++ == 0) RETURN_IF_ERROR(FindArrays(own));
    const int part = (chunk - first) / chunks_in_part;
    const int64_t start = (chunk - first) % chunks_in_part * chunk_bytes;
    DoChunk(own.task, part, part * part_bytes + start, std::min(chunk_bytes, part_bytes - start));
    ++chunk;
  }
  if (done > 0 && board().failed == 0 && board().done_chunks.fetch_add(done) + done == end)
    WakeSleepers();
  RETURN_IF_ERROR(Await([&] { return board().done_chunks >= end; }, deadline));
  finished_chunks_ = end;
  return absl::OkStatus();
}

absl::Status Exchange::FindArrays(const Posted& own) {
  // Nothing says when a peer frees a buffer, and the kernel limits the number of mappings.
  constexpr size_t kMaxMappings = 16384;
  if (peer_buffers_.size() > kMaxMappings) peer_buffers_.clear();
  for (int rank = 0; rank < ranks_; ++rank) {
    const Desk::Note& note = desk(rank).notes[finished_tasks_ % kMaxPosted];
    if (note.task != own.task) {
      return absl::InternalError(absl::StrCat("ranks ", rank_, " and ", rank,
                                              " started different collectives, of ", own.task.bytes,
                                              " and ", note.task.bytes, " bytes"));
    }
    arrays_[rank] = own.data;
    if (rank == rank_ || own.data == nullptr) continue;
    ASSIGN_OR_RETURN(arrays_[rank], PeerBuffer(note.buffer));
    arrays_[rank] += note.start;
  }
  return absl::OkStatus();
}

void Exchange::DoChunk(const Task& task, int part, int64_t offset, int64_t bytes) {
  if (bytes == 0) return;
  std::ranges::transform(arrays_, chunks_.begin(),
                         [&](std::byte* array) { return array + offset; });
  const Operation& operation = task.operation;
  if (operation.Reduces()) {
    const std::span all(chunks_);
    CombineArrays(task.element, operation.combine, all,
                  operation.HasParts() ? all.subspan(part, 1) : all, bytes);
    return;
  }
  if (operation.kind == CollectiveKind::kAllToAll) {
    // The chunks of a part make that rank's swaps with all earlier ranks.
    const int64_t part_bytes = task.bytes / ranks_;
    for (int other = 0; other < part; ++other)
      std::swap_ranges(chunks_[other], chunks_[other] + bytes,
                       chunks_[part] - (part - other) * part_bytes);
    return;
  }
  const std::byte* source = chunks_[operation.HasParts() ? part : operation.root];
  for (std::byte* target : chunks_) {
    if (target != source) std::memcpy(target, source, bytes);
  }
}

}  // namespace lockstep::shm
