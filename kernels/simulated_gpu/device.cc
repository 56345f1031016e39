// Tells LibTorch that it has CUDA. This is no supported interface, so the simulator is built
// against the locked LibTorch alone.
#include <absl/base/no_destructor.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>
#include <unistd.h>

#include <csignal>

#include "kernels/simulated_gpu/memory.h"
#include "kernels/simulated_gpu/operators.h"
#include "kernels/simulated_gpu/simulated_gpu.h"

namespace lockstep::simulated_gpu {
namespace {

// As with CUDA, counting starts the GPU, and a child of a process that has started it finds none.
c10::DeviceIndex CountDevices() { return StartGpu() ? kDevices : 0; }

// Work is done as it is queued, so there is one stream and no event has anything to wait for.
struct Guard final : c10::impl::DeviceGuardImplInterface {
  c10::DeviceType type() const override { return at::kCUDA; }
  c10::DeviceIndex deviceCount() const noexcept override { return CountDevices(); }
  at::Device getDevice() const override { return {at::kCUDA, CurrentDevice()}; }
  void uncheckedSetDevice(at::Device device) const noexcept override {
    CurrentDevice() = device.index();
  }
  void setDevice(at::Device device) const override {
    UseGpu();
    TORCH_CHECK(device.index() < kDevices, "there is no ", device);
    uncheckedSetDevice(device);
  }
  at::Device exchangeDevice(at::Device device) const override {
    const at::Device before = getDevice();
    setDevice(device);
    return before;
  }

  c10::Stream getStream(at::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device);
  }
  c10::Stream getDefaultStream(at::Device device) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return stream; }
  void record(void**, const c10::Stream&, c10::DeviceIndex, c10::EventFlag) const override {}
  void block(void*, const c10::Stream&) const override {}
  void synchronizeStream(const c10::Stream&) const override { CountHostWait("synchronize"); }
  void synchronizeDevice(c10::DeviceIndex) const override { CountHostWait("synchronize"); }
};

struct Hooks final : at::CUDAHooksInterface {
  void init() const override { UseGpu(); }
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return true; }
  bool hasCUDA() const override { return true; }
  bool hasPrimaryContext(c10::DeviceIndex) const override { return true; }
  int getNumGPUs() const override { return CountDevices(); }
  c10::DeviceIndex deviceCount() const override { return CountDevices(); }
  c10::DeviceIndex getCurrentDevice() const override { return CurrentDevice(); }
  void deviceSynchronize(c10::DeviceIndex) const override { CountHostWait("synchronize"); }
  bool isPinnedPtr(const void* address) const override { return IsPinned(address); }
  c10::Allocator* getPinnedMemoryAllocator() const override { return PinnedAllocator(); }
  const at::Generator& getDefaultGenerator(c10::DeviceIndex) const override {
    return at::detail::getDefaultCPUGenerator();
  }
};

// The faulting instruction runs again when this returns, and the signal then ends the process.
void ExplainFault(int, siginfo_t* fault, void*) {
  constexpr std::string_view kText = "the host touched the simulated GPU's memory\n";
  // The kernel gives this code for an address that no processor maps.
  if (fault->si_code == SI_KERNEL) std::ignore = write(STDERR_FILENO, kText.data(), kText.size());
}

void ExplainFaults() {
  struct sigaction action{};
  action.sa_sigaction = ExplainFault;
  action.sa_flags = SA_SIGINFO | SA_RESETHAND;
  for (const int signal : {SIGSEGV, SIGBUS}) sigaction(signal, &action, nullptr);
}

const bool installed = [] {
  static absl::NoDestructor<Guard> guard;
  static const c10::impl::DeviceGuardImplRegistrar registrar(at::kCUDA, guard.get());
  c10::SetAllocator(at::kCUDA, DeviceAllocator());
  at::CUDAHooksRegistry()->Register("CUDAHooks",
                                    [](at::CUDAHooksArgs) { return std::make_unique<Hooks>(); });
  static absl::NoDestructor<torch::Library> library(torch::Library::IMPL, "aten",
                                                    c10::DispatchKey::CUDA, __FILE__, __LINE__);
  AddCudaOnlyOperators(*library);
  AddCpuOperators(*library);
  ExplainFaults();
  return true;
}();

}  // namespace
}  // namespace lockstep::simulated_gpu
