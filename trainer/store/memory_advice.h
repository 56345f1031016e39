#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "models/io/model_folder.h"
#include "trainer/store/store_options.h"

namespace lockstep {

// Returns text such as "1.25 GB".
std::string Gigabytes(int64_t bytes);

struct MemoryNeeds {
  ParameterCounts parameters;  // Its placeholders are left out, as the ranks of a CPU share them.
  StoreOptions store;
  int optimizer_numbers = 2;  // The optimizer keeps so many for each weight.
  int copies = 0;  // The moving average and the starting weights are copies of the trained ones.
  int ranks = 1;

  // Returns what a rank holds between steps.
  int64_t LastingBytes() const;

  // If that is more than a rank has, it returns a warning that names the flags that would help.
  std::optional<std::string> Advice(int64_t bytes_of_a_rank) const;
};

}  // namespace lockstep
