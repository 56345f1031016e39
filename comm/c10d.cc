#include "comm/c10d.h"

#include <absl/cleanup/cleanup.h>
#include <unistd.h>
#include <torch/csrc/distributed/c10d/PrefixStore.hpp>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>
#include <torch/csrc/distributed/c10d/TCPStore.hpp>

#include <iostream>

#include "base/program.h"
#include "base/progress.h"
#include "base/status.h"
#include "comm/cuda_parts.h"

namespace lockstep {
namespace {

using std::chrono::milliseconds;

// c10d reports a dead or silent peer by throwing.
absl::Status WithPeers(absl::FunctionRef<void()> body) {
  const WaitingForRanks waiting;
  absl::Status status = CatchExceptions([&] {
    body();
    NoteProgress();
    return absl::OkStatus();
  });
  if (status.ok()) return status;
  return absl::UnavailableError(
      absl::StrCat("another rank is gone, or did not come within --timeout: ", status.message()));
}

class C10dCollective final : public Collective {
 public:
  explicit C10dCollective(absl::FunctionRef<c10::intrusive_ptr<c10d::Work>()> start)
      : started_(WithPeers([&] { work_ = start(); })) {}

  absl::Status Wait() override {
    RETURN_IF_ERROR(started_);
    return WithPeers([&] { work_->wait(); });
  }

 private:
  c10::intrusive_ptr<c10d::Work> work_;
  absl::Status started_;
};

class C10dCommunicator final : public Communicator {
 public:
  C10dCommunicator(c10::intrusive_ptr<c10d::Backend> backend, at::Device device)
      : backend_(std::move(backend)), device_(device) {}
  ~C10dCommunicator() override { backend_->shutdown(); }

  int rank() const override { return backend_->getRank(); }
  int size() const override { return backend_->getSize(); }
  at::Device device() const override { return device_; }

  std::unique_ptr<Collective> StartSum(const at::Tensor& tensor) override {
    CHECK(tensor.is_contiguous());
    std::vector<at::Tensor> tensors{tensor};
    return std::make_unique<C10dCollective>([&] { return backend_->allreduce(tensors); });
  }

  absl::StatusOr<std::vector<std::string>> AllGather(std::string_view bytes) override {
    ASSIGN_OR_RETURN(const at::Tensor sizes,
                     GatherRows(at::full({1}, std::ssize(bytes), at::kLong)));
    const at::Tensor padded = at::zeros({sizes.max().item<int64_t>() + 1}, at::kByte);
    bytes.copy(static_cast<char*>(padded.data_ptr()), bytes.size());
    ASSIGN_OR_RETURN(const at::Tensor rows, GatherRows(padded));
    std::vector<std::string> gathered;
    gathered.reserve(size());
    for (int peer = 0; peer < size(); ++peer) {
      gathered.emplace_back(static_cast<const char*>(rows[peer].const_data_ptr()),
                            sizes[peer].item<int64_t>());
    }
    return gathered;
  }

 private:
  // From a vector on each rank's CPU to a matrix there.
  absl::StatusOr<at::Tensor> GatherRows(const at::Tensor& row) {
    std::vector<at::Tensor> input{row.to(device_)};
    const at::Tensor rows = at::empty({size(), row.numel()}, input[0].options());
    std::vector<std::vector<at::Tensor>> output{rows.unbind()};
    RETURN_IF_ERROR(C10dCollective([&] { return backend_->allgather(output, input); }).Wait());
    // With NCCL, this is where the host waits.
    const WaitingForRanks waiting;
    return rows.cpu();
  }

  c10::intrusive_ptr<c10d::Backend> backend_;
  at::Device device_;
};

absl::StatusOr<c10::intrusive_ptr<c10d::Store>> OpenStore(const Rendezvous& rendezvous,
                                                          milliseconds timeout) {
  c10d::TCPStoreOptions options{.port = static_cast<uint16_t>(rendezvous.port),
                                .isServer = rendezvous.rank == 0 && !rendezvous.agent_serves_store,
                                .numWorkers = rendezvous.size,
                                .timeout = timeout};
  // Without a socket of ours, the store would listen on every interface. It closes its copy.
  if (options.isServer && rendezvous.listener >= 0) {
    options.masterListenFd = dup(rendezvous.listener);
  } else if (options.isServer && rendezvous.IsLoopback()) {
    ASSIGN_OR_RETURN(const Listener listener, ListenOnLoopback(rendezvous.host, rendezvous.port));
    options.masterListenFd = dup(listener.socket.get());
    options.port = listener.port;
  }
  c10::intrusive_ptr<c10d::Store> store;
  RETURN_IF_ERROR(
      WithPeers([&] { store = c10::make_intrusive<c10d::TCPStore>(rendezvous.host, options); }));
  return c10::make_intrusive<c10d::PrefixStore>("lockstep/" + rendezvous.attempt, store);
}

c10::intrusive_ptr<c10d::Backend> MakeGloo(const c10::intrusive_ptr<c10d::Store>& store,
                                           const Rendezvous& rendezvous, milliseconds timeout) {
  using Gloo = c10d::ProcessGroupGloo;
  const auto options = rendezvous.IsLoopback() ? Gloo::Options::create(timeout)
                                               : Gloo::Options::create_default(timeout);
  if (rendezvous.IsLoopback()) options->devices = {Gloo::createDeviceForHostname("127.0.0.1")};
  // Gloo announces each rank's connections on standard output.
  std::cout.setstate(std::ios::failbit);
  const absl::Cleanup unmute = [] { std::cout.clear(); };
  return c10::make_intrusive<Gloo>(store, rendezvous.rank, rendezvous.size, options);
}

}  // namespace

absl::StatusOr<Connection> ConnectC10d(const Rendezvous& rendezvous, Backend backend,
                                       at::Device device, milliseconds timeout) {
  ASSIGN_OR_RETURN(const c10::intrusive_ptr<c10d::Store> store, OpenStore(rendezvous, timeout));
  const auto share = [&](std::string text) -> absl::StatusOr<std::string> {
    RETURN_IF_ERROR(WithPeers([&] {
      if (rendezvous.rank == 0) store->set("watchdog", text);
      text = store->get_to_str("watchdog");
    }));
    return text;
  };
  Connection connection;
  ASSIGN_OR_RETURN(connection.watchdog, Watchdog::Start(rendezvous, timeout, share));
  // A collective may wait for as long as another rank makes progress; the watchdog judges that.
  constexpr std::chrono::days kCollectiveTimeout(14);
  c10::intrusive_ptr<c10d::Backend> group;
  if (backend == Backend::kNccl) {
    ASSIGN_OR_RETURN(group, MakeNccl(store, rendezvous, kCollectiveTimeout));
  } else {
    RETURN_IF_ERROR(WithPeers([&] { group = MakeGloo(store, rendezvous, kCollectiveTimeout); }));
  }
  connection.communicator = std::make_unique<C10dCommunicator>(std::move(group), device);
  return connection;
}

}  // namespace lockstep
