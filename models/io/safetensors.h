// The safetensors format: a header's size, a JSON header, then the tensors' bytes.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "third_party/torch.h"

namespace lockstep {

using NamedTensors = std::map<std::string, at::Tensor>;

using TensorVisitor = absl::FunctionRef<absl::Status(const std::string& name, const at::Tensor&)>;

// Equal tensors give equal bytes. It holds the values of one lazy tensor or of one tensor on a GPU
// at a time. `check` sees each tensor before it is written, and may refuse the file.
absl::Status WriteSafetensors(const std::filesystem::path& path, const NamedTensors& tensors,
                              std::optional<TensorVisitor> check = std::nullopt);

// Reads to the CPU. Every stated size is checked against the file before anything is allocated.
absl::StatusOr<NamedTensors> ReadSafetensors(const std::filesystem::path& path);

// ForEachTensor reads as ReadSafetensors does, but holds one tensor at a time.
absl::Status ForEachTensor(const std::filesystem::path& path, TensorVisitor visit);

// It visits tensors that are mappings of the file, which all processes share until one writes to
// them. They may outlive the call, and the file must not be overwritten while they live. A tensor
// that is not aligned in the file is a copy.
absl::Status ForEachMappedTensor(const std::filesystem::path& path, TensorVisitor visit);

// Returns lazy tensors, each of which is read from the file whenever it is used.
absl::StatusOr<NamedTensors> OpenSafetensors(const std::filesystem::path& path);

// Reads and checks the header alone.
absl::StatusOr<std::vector<std::string>> SafetensorsNames(const std::filesystem::path& path);

}  // namespace lockstep
