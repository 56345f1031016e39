// The simulated GPU's memory is host memory whose addresses have high bits set. No processor maps
// such an address, so the host faults where it touches one.
#pragma once

#include <span>

#include "third_party/torch.h"

namespace lockstep::simulated_gpu {

// The device on which this thread allocates.
c10::DeviceIndex& CurrentDevice();

// Notes that this process has started the GPU, and returns false if its parent had.
bool StartGpu();
// Calls StartGpu, and throws if that fails.
void UseGpu();

// New device memory is filled with NaN.
c10::Allocator* DeviceAllocator();
c10::Allocator* PinnedAllocator();
bool IsPinned(const void* address);

// Returns a CPU tensor with the same memory and layout. A CPU tensor is returned as it is.
at::Tensor HostView(const at::Tensor& tensor);
// Returns a copy of a CPU tensor on the device, without counting it.
at::Tensor DeviceCopy(const at::Tensor& tensor, at::Device device);

// Replaces each address among a kernel's arguments with the host's. It throws for an address that
// the device could not use. Device code has no padding (-Wpadded), so each word is a real value.
void TranslateAddresses(std::span<uint64_t> words, at::Device device, const char* kernel);

}  // namespace lockstep::simulated_gpu
