#include "comm/backends/c10d.h"

#include <absl/cleanup/cleanup.h>

#include <iostream>
#include <thread>

#include "base/program/program.h"
#include "base/progress.h"
#include "base/status.h"
#include "comm/backends/gloo_group.h"
#include "comm/launch/sockets.h"
#include "kernels/device/accelerator.h"

namespace lockstep {
namespace {

using std::chrono::milliseconds;
using WorkPointer = c10::intrusive_ptr<c10d::Work>;

// A collective may wait for as long as another rank makes progress; the watchdog judges that.
constexpr std::chrono::days kCollectiveTimeout(14);

c10d::ReduceOp ReduceOpOf(Combine combine) {
  if (combine == Combine::kSum) return c10d::ReduceOp::SUM;
  return combine == Combine::kMin ? c10d::ReduceOp::MIN : c10d::ReduceOp::MAX;
}

class C10dCommunicator final : public Communicator {
 public:
  C10dCommunicator(c10::intrusive_ptr<c10d::Backend> group, at::Device device)
      : group_(std::move(group)), name_(group_->getBackendName()), device_(device) {}

  ~C10dCommunicator() override {
    // Its destructor would wait for collectives that never end.
    if (aborted_) std::ignore = group_.release();
    if (group_) group_->shutdown();
  }

  int rank() const override { return group_->getRank(); }
  int size() const override { return group_->getSize(); }
  std::string_view backend() const override { return name_; }
  at::Device device() const override { return device_; }

  void Abort() override {
    // NCCL's abort may wait for the other ranks of this machine. The group is never destroyed.
    if (aborted_.exchange(true) || !IsNccl()) return;
    std::thread([group = group_.get()] {
      WithPeers([&] { group->abort(); }).IgnoreError();
    }).detach();
  }

 private:
  class Pending final : public Collective {
   public:
    // `sent` is `values`, or their copy on the host. Both are undefined for a barrier.
    Pending(C10dCommunicator& owner, WorkPointer work, at::Tensor values, at::Tensor sent)
        : owner_(owner),
          work_(std::move(work)),
          values_(std::move(values)),
          sent_(std::move(sent)) {}

    absl::Status WaitUntil(Deadline deadline) override {
      const bool blocks = !owner_.IsNccl() || !values_.defined() || deadline != kNoDeadline;
      return owner_.Checked([&] {
        if (blocks) RETURN_IF_ERROR(owner_.Await(*work_, deadline));
        RETURN_IF_ERROR(WithPeers([&] { work_->wait(); }));
        if (!sent_.is_same(values_)) values_.copy_(std::exchange(sent_, values_));
        return absl::OkStatus();
      });
    }

   private:
    C10dCommunicator& owner_;
    const WorkPointer work_;
    const at::Tensor values_;
    at::Tensor sent_;
  };

  // Gloo sends from the host's memory, so ranks on a GPU give it a copy.
  at::Device WireDevice() const { return IsNccl() ? device_ : at::kCPU; }
  bool IsNccl() const { return name_ == "nccl"; }

  // Keeps the first error, and returns that from then on.
  absl::Status Checked(absl::FunctionRef<absl::Status()> body) {
    if (aborted_) failure_.Update(AbortedHere());
    if (failure_.ok()) failure_ = CatchExceptions(body);
    if (!failure_.ok()) Abort();
    return failure_;
  }

  absl::Status Await(c10d::Work& work, Deadline deadline) const {
    const WaitingForRanks waiting;
    while (!work.isCompleted()) {
      if (aborted_) return AbortedHere();
      if (std::chrono::steady_clock::now() >= deadline)
        return absl::DeadlineExceededError("a collective missed its deadline");
      if (IsNccl()) {
        std::this_thread::sleep_for(std::chrono::microseconds(50));
        continue;
      }
      // Gloo cannot interrupt a wait, and throws at the end of a short one. Its own error stays
      // with the work.
      CatchExceptions([&] {
        work.wait(milliseconds(50));
        return absl::OkStatus();
      }).IgnoreError();
    }
    return aborted_ ? AbortedHere() : absl::OkStatus();
  }

  WorkPointer Issue(const Operation& operation, at::Tensor values) {
    // c10d's barrier guesses the GPU.
    if (!values.defined()) values = at::zeros({1}, WireDevice());
    const int64_t part_size = values.numel() / size();
    at::Tensor own_part = values.narrow(0, rank() * part_size, part_size);
    std::vector<at::Tensor> tensors{values};
    const c10d::ReduceOp combine = ReduceOpOf(operation.combine);
    if (operation.kind == CollectiveKind::kAllGather)
      return group_->_allgather_base(values, own_part);
    if (operation.kind == CollectiveKind::kBroadcast)
      return group_->broadcast(tensors, {.rootRank = operation.root});
    if (operation.kind == CollectiveKind::kAllToAll) {
      at::Tensor sent = values.clone();
      std::vector<int64_t> equal_parts;
      return group_->alltoall_base(values, sent, equal_parts, equal_parts);
    }
    if (operation.kind == CollectiveKind::kReduceScatter)
      return group_->_reduce_scatter_base(own_part, values, {.reduceOp = combine});
    return group_->allreduce(tensors, {.reduceOp = combine});
  }

  std::unique_ptr<Collective> Begin(const Operation& operation, const at::Tensor& values) override {
    // Gloo knows only some types, and what is merely moved needs none.
    const at::Tensor moved =
        operation.Reduces() || !values.defined() ? values : values.view(at::kByte);
    at::Tensor sent;
    WorkPointer work;
    absl::Status started = Checked([&] {
      if (moved.defined()) sent = moved.to(WireDevice());
      return WithPeers([&] { work = Issue(operation, sent); });
    });
    if (!started.ok()) return EndedCollective(std::move(started));
    return std::make_unique<Pending>(*this, std::move(work), moved, sent);
  }

  c10::intrusive_ptr<c10d::Backend> group_;
  const std::string name_;
  const at::Device device_;
  std::atomic<bool> aborted_ = false;
  absl::Status failure_;
};

c10::intrusive_ptr<GlooGroup::Options> GlooOptions(const Meeting& meeting,
                                                   const Rendezvous& rendezvous) {
  // By itself Gloo takes the address of the host's name, which many machines map to loopback.
  const bool knows_address =
      IsLoopback(rendezvous.host) || std::getenv("GLOO_SOCKET_IFNAME") == nullptr;
  auto options = knows_address ? GlooGroup::Options::create(kCollectiveTimeout)
                               : GlooGroup::Options::create_default(kCollectiveTimeout);
  if (knows_address) options->devices = {GlooGroup::createDeviceForHostname(meeting.own_address)};
  return options;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Communicator>> MakeGlooCommunicator(const Meeting& meeting,
                                                                   const Rendezvous& rendezvous,
                                                                   at::Device device) {
  c10::intrusive_ptr<GlooGroup::Options> options;
  RETURN_IF_ERROR(At("cannot open a network interface for Gloo", CatchExceptions([&] {
                       options = GlooOptions(meeting, rendezvous);
                       return absl::OkStatus();
                     })));
  // Gloo announces each rank's connections on standard output.
  std::cout.setstate(std::ios::failbit);
  const absl::Cleanup unmute = [] { std::cout.clear(); };
  c10::intrusive_ptr<c10d::Backend> group;
  RETURN_IF_ERROR(WithPeers([&] {
    group =
        c10::make_intrusive<GlooGroup>(meeting.store, rendezvous.rank, rendezvous.size, options);
  }));
  return std::make_unique<C10dCommunicator>(std::move(group), device);
}

absl::StatusOr<std::unique_ptr<Communicator>> MakeNcclCommunicator(const Meeting& meeting,
                                                                   const Rendezvous& rendezvous,
                                                                   at::Device device) {
  if (IsLoopback(rendezvous.host)) setenv("NCCL_SOCKET_IFNAME", "lo", /*replace=*/0);
  ASSIGN_OR_RETURN(c10::intrusive_ptr<c10d::Backend> group,
                   TheAccelerator().MakeNccl(meeting.store, rendezvous.rank, rendezvous.size,
                                             kCollectiveTimeout));
  // Or the first collective would wait for the other ranks as it starts.
  RETURN_IF_ERROR(WithPeers([&] { group->eagerConnectSingleDevice(device); }));
  return std::make_unique<C10dCommunicator>(std::move(group), device);
}

}  // namespace lockstep
