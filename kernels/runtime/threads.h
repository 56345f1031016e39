// Spreads a kernel's work over a rank's threads.
#pragma once

#include <absl/functional/function_ref.h>

#include <cstdint>

namespace lockstep::kernels {

// Calls body(first, count) for each part of [0, size), on any thread. All but the last have `part`
// elements, however many threads there are.
void ForEachPart(int64_t size, int64_t part,
                 absl::FunctionRef<void(int64_t first, int64_t count)> body);

// It does the same for rows of so many numbers, in parts that are worth a thread.
void ForEachPartOfRows(int64_t rows, int64_t width,
                       absl::FunctionRef<void(int64_t first, int64_t count)> body);

}  // namespace lockstep::kernels
