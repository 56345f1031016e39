#include "comm/backends/shm/shm_communicator.h"

#include <bit>
#include <deque>
#include <set>

#include "base/json.h"
#include "base/machine.h"
#include "base/progress.h"
#include "base/status.h"
#include "comm/backends/shm/exchange.h"
#include "comm/launch/sockets.h"

namespace lockstep {
namespace {

using shm::Buffer;
using shm::kRunBytes;
using shm::SharedFile;

void DeleteBuffer(void* buffer) { delete static_cast<Buffer*>(buffer); }

shm::Element ElementOf(at::ScalarType type) {
  if (type == at::kLong) return shm::Element::kInt64;
  if (type == at::kDouble) return shm::Element::kFp64;
  if (type == at::kFloat) return shm::Element::kFp32;
  return type == at::kBFloat16 ? shm::Element::kBf16 : shm::Element::kBytes;
}

class ShmCommunicator final : public Communicator {
 public:
  ShmCommunicator(std::unique_ptr<shm::Exchange> exchange, int rank, int size)
      : rank_(rank), size_(size), exchange_(std::move(exchange)) {}

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  std::string_view backend() const override { return "shm"; }
  at::Device device() const override { return at::kCPU; }

  at::Tensor Allocate(int64_t size, at::ScalarType type) override {
    absl::StatusOr<std::unique_ptr<Buffer>> buffer =
        AllocateTogether(size * c10::elementSize(type));
    TORCH_CHECK(buffer.ok(), buffer.status().message());
    std::byte* data = (*buffer)->data.get();
    return at::for_blob(data, {size})
        .context(buffer->release(), DeleteBuffer)
        .options(type)
        .make_tensor();
  }

  void Abort() override {
    aborted_ = true;
    exchange_->Abort();
  }

 private:
  class Pending final : public Collective {
   public:
    Pending(ShmCommunicator& owner, int64_t count) : owner_(owner), count_(count) {}
    absl::Status WaitUntil(Deadline deadline) override { return owner_.Finish(count_, deadline); }

   private:
    ShmCommunicator& owner_;
    const int64_t count_;  // Of the collectives up to this one.
  };

  struct Unfinished {
    at::Tensor values;
    std::unique_ptr<Buffer> copy;  // Unless they lie in shared memory.
  };

  // Each rank maps every page now, so that no step takes a fault for one.
  absl::StatusOr<std::unique_ptr<Buffer>> AllocateTogether(int64_t bytes) {
    ASSIGN_OR_RETURN(std::unique_ptr<Buffer> own, exchange_->Allocate(bytes));
    const at::Tensor offsets = at::full({size_}, own->extent.offset, at::kLong);
    RETURN_IF_ERROR(StartAllGather(offsets)->Wait());
    for (int64_t start = 0; start < bytes; start += kRunBytes) {
      const int64_t run = std::min(kRunBytes, bytes - start);
      std::memset(own->data.get() + start, 0, run);
      RETURN_IF_ERROR(StartBarrier()->Wait());
      for (int peer = 0; peer < size_; ++peer) {
        const shm::Extent theirs{offsets[peer].item<int64_t>(), own->extent.bytes};
        if (peer != rank_) RETURN_IF_ERROR(exchange_->Touch(theirs, start, run));
      }
    }
    // Touching a buffer that its owner has freed would bring it back.
    RETURN_IF_ERROR(StartBarrier()->Wait());
    return own;
  }

  std::unique_ptr<Collective> Begin(const Operation& operation, const at::Tensor& values) override {
    if (unfinished_.size() == shm::Exchange::kMaxPosted)
      failure_.Update(Finish(finished_ + 1, kNoDeadline));
    if (aborted_) failure_.Update(AbortedHere());
    if (failure_.ok()) failure_ = Post(operation, values);
    if (failure_.ok()) return std::make_unique<Pending>(*this, finished_ + unfinished_.size());
    exchange_->Abort();
    return EndedCollective(failure_);
  }

  absl::Status Post(const Operation& operation, const at::Tensor& values) {
    Unfinished& entry = unfinished_.emplace_back(values);
    if (!values.defined()) {
      exchange_->Post({operation}, nullptr, nullptr);
      return absl::OkStatus();
    }
    const shm::Task task{operation, ElementOf(values.scalar_type()),
                         static_cast<int64_t>(values.nbytes())};
    const Buffer* buffer = values.storage().data_ptr().cast_context<Buffer>(DeleteBuffer);
    if (buffer != nullptr && exchange_->Owns(*buffer)) {
      exchange_->Post(task, buffer, static_cast<std::byte*>(values.data_ptr()));
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(entry.copy, SpareBuffer(task.bytes));
    std::memcpy(entry.copy->data.get(), values.const_data_ptr(), task.bytes);
    exchange_->Post(task, entry.copy.get(), entry.copy->data.get());
    return absl::OkStatus();
  }

  absl::StatusOr<std::unique_ptr<Buffer>> SpareBuffer(int64_t bytes) {
    const auto fitting = spares_.lower_bound(bytes);
    if (fitting == spares_.end()) return exchange_->Allocate(std::bit_ceil<uint64_t>(bytes));
    return std::move(spares_.extract(fitting).mapped());
  }

  absl::Status Finish(int64_t count, Deadline deadline) {
    const WaitingForRanks waiting;
    for (; finished_ < count; ++finished_) {
      if (failure_.ok()) {
        const absl::Status status = exchange_->FinishOldest(deadline);
        failure_ = aborted_ ? AbortedHere() : status;
      }
      RETURN_IF_ERROR(failure_);
      if (auto& [values, copy] = unfinished_.front(); copy) {
        std::memcpy(values.data_ptr(), copy->data.get(), values.nbytes());
        const int64_t bytes = copy->extent.bytes;
        spares_.emplace(bytes, std::move(copy));
      }
      unfinished_.pop_front();
      NoteProgress();
    }
    return absl::OkStatus();
  }

  const int rank_;
  const int size_;
  std::deque<Unfinished> unfinished_;
  int64_t finished_ = 0;
  std::multimap<int64_t, std::unique_ptr<Buffer>> spares_;  // By size.
  std::atomic<bool> aborted_ = false;
  absl::Status failure_;
  // Last, so that it tells the other ranks before the buffers go.
  const std::unique_ptr<shm::Exchange> exchange_;
};

// The first error of any rank, on all of them, with the given code.
absl::Status Agree(Communicator& ranks, const absl::Status& own, absl::StatusCode code) {
  ASSIGN_OR_RETURN(const std::vector<std::string> errors, ranks.AllGatherBytes(own.message()));
  for (int rank = 0; rank < ranks.size(); ++rank) {
    if (!errors[rank].empty()) return {code, absl::StrCat("rank ", rank, ": ", errors[rank])};
  }
  return absl::OkStatus();
}

absl::StatusOr<SharedFile> ShareFile(Communicator& ranks, int64_t bytes) {
  using enum absl::StatusCode;
  const bool is_first = ranks.rank() == 0;
  const std::string own_name = "lockstep-" + UniqueName();
  absl::StatusOr<Descriptor> socket = is_first ? SharedFile::Listen(own_name) : Descriptor();
  ASSIGN_OR_RETURN(const std::vector<std::string> names, ranks.AllGatherBytes(own_name));
  if (!is_first) socket = SharedFile::Call(names[0]);
  RETURN_IF_ERROR(Agree(ranks, socket.status(), kFailedPrecondition));
  // Each rank has its own limits, so each tries; rank 0's file is kept.
  absl::StatusOr<SharedFile> file = SharedFile::Create(bytes);
  const bool offers = is_first && file.ok();
  RETURN_IF_ERROR(Agree(ranks, offers ? file->Offer(*socket, ranks.size() - 1) : file.status(),
                        kResourceExhausted));
  if (!is_first) file = SharedFile::Take(*socket);
  RETURN_IF_ERROR(Agree(ranks, file.status(), kResourceExhausted));
  return file;
}

// A launcher may have bound each rank to other cores.
absl::StatusOr<int> CountCoresOfAll(Communicator& ranks) {
  const std::vector<int> own = UsableCores();
  ASSIGN_OR_RETURN(const std::vector<std::string> lists, ranks.AllGatherBytes(Json(own).dump()));
  std::set<int> cores;
  for (const std::string& list : lists) cores.merge(Json::parse(list).get<std::set<int>>());
  return cores.size();
}

}  // namespace

absl::StatusOr<std::unique_ptr<Communicator>> MakeShmCommunicator(Communicator& ranks,
                                                                  int64_t buffer_bytes) {
  // For copies of the small tensors that are not from Allocate.
  constexpr int64_t kSpareBytes = 16 << 20;
  ASSIGN_OR_RETURN(SharedFile file, ShareFile(ranks, ranks.size() * (buffer_bytes + kSpareBytes)));
  ASSIGN_OR_RETURN(const int cores, CountCoresOfAll(ranks));
  absl::StatusOr<std::unique_ptr<shm::Exchange>> exchange =
      shm::Exchange::Join(std::make_shared<SharedFile>(std::move(file)), ranks.rank(), ranks.size(),
                          /*spins=*/ranks.size() <= cores);
  RETURN_IF_ERROR(Agree(ranks, exchange.status(), absl::StatusCode::kResourceExhausted));
  return std::make_unique<ShmCommunicator>(*std::move(exchange), ranks.rank(), ranks.size());
}

}  // namespace lockstep
