// The vector kernel of the shared-memory collectives.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "comm/operation.h"

namespace lockstep::shm {

enum class Element { kBytes, kInt64, kFp64, kFp32, kBf16 };

// Combines `bytes` of each source, in order, and stores the result in each target. A target may be
// a source. bf16 is combined in fp32 and rounded once. Not for kBytes.
void CombineArrays(Element element, Combine combine, std::span<std::byte* const> sources,
                   std::span<std::byte* const> targets, int64_t bytes);

}  // namespace lockstep::shm
