// The simulated GPU's side of the Accelerator: our kernels run on the host, and Gloo stands in for
// NCCL.
#include "kernels/device/accelerator.h"

#include <absl/cleanup/cleanup.h>
#include <torch/csrc/distributed/c10d/ProcessGroupGloo.hpp>

#include <iostream>

#include "kernels/simulated_gpu/memory.h"
#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

using Gloo = c10d::ProcessGroupGloo;
using Work = c10::intrusive_ptr<c10d::Work>;
using Tensors = std::vector<at::Tensor>;

class NcclStandIn final : public c10d::Backend {
 public:
  explicit NcclStandIn(c10::intrusive_ptr<Gloo> gloo)
      : Backend(gloo->getRank(), gloo->getSize()), gloo_(std::move(gloo)) {}

  const std::string getBackendName() const override { return "nccl"; }

  Work allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) override {
    Tensors views{Sent(tensors.at(0))};
    return gloo_->allreduce(views, options);
  }
  Work broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) override {
    Tensors views{Sent(tensors.at(0))};
    return gloo_->broadcast(views, options);
  }
  Work _allgather_base(at::Tensor& all, at::Tensor& own,
                       const c10d::AllgatherOptions& options) override {
    at::Tensor all_view = Sent(all);
    at::Tensor own_view = HostView(own);
    return gloo_->_allgather_base(all_view, own_view, options);
  }
  Work alltoall_base(at::Tensor& received, at::Tensor& sent, std::vector<int64_t>& received_sizes,
                     std::vector<int64_t>& sent_sizes,
                     const c10d::AllToAllOptions& options) override {
    TORCH_CHECK(!received.is_alias_of(sent), "NCCL has no all-to-all in place");
    at::Tensor received_view = HostView(received);
    at::Tensor sent_view = Sent(sent);
    return gloo_->alltoall_base(received_view, sent_view, received_sizes, sent_sizes, options);
  }
  // As with NCCL, only this rank's part changes.
  Work _reduce_scatter_base(at::Tensor& own, at::Tensor& all,
                            const c10d::ReduceScatterOptions& options) override {
    Tensors sums{Sent(all).clone()};
    Work work = gloo_->allreduce(sums, {.reduceOp = options.reduceOp});
    work->wait();
    HostView(own).copy_(sums[0].chunk(size_)[rank_]);
    return work;
  }

 private:
  static at::Tensor Sent(const at::Tensor& tensor) {
    TORCH_CHECK(tensor.is_cuda() && tensor.is_contiguous(), "NCCL takes dense tensors on a GPU");
    CountOperator("collective");
    return HostView(tensor);
  }

  c10::intrusive_ptr<Gloo> gloo_;
};

class SimulatedAccelerator final : public Accelerator {
 public:
  std::string Describe(at::Device) const override { return "a simulated GPU"; }
  int64_t MemoryBytes(at::Device) const override { return int64_t{80} << 30; }

  void Launch(const KernelCall& call, at::Device device) const override {
    UseGpu();
    CountOperator(call.name);
    std::vector<uint64_t> words(call.work_bytes / sizeof(uint64_t) + 1);
    std::memcpy(words.data(), call.work, call.work_bytes);
    TranslateAddresses(words, device, call.name);
    call.run_on_host(words.data(), call.groups);
  }

  absl::StatusOr<c10::intrusive_ptr<c10d::Backend>> MakeNccl(
      const c10::intrusive_ptr<c10d::Store>& store, int rank, int ranks,
      std::chrono::milliseconds timeout) const override {
    const auto options = Gloo::Options::create(timeout);
    options->devices = {Gloo::createDeviceForHostname("127.0.0.1")};
    // Gloo announces its connections on standard output, which NCCL does not.
    std::cout.setstate(std::ios::failbit);
    const absl::Cleanup unmute = [] { std::cout.clear(); };
    return c10::make_intrusive<NcclStandIn>(c10::make_intrusive<Gloo>(store, rank, ranks, options));
  }
};

const bool registered = RegisterAccelerator(std::make_unique<SimulatedAccelerator>());

}  // namespace
}  // namespace lockstep::simulated_gpu
