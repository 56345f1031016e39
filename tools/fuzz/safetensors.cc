// Weights, whole and in shards.

#include "models/io/model_folder.h"
#include "tools/fuzz/fuzzer.h"

namespace lockstep {

void Fuzz(const std::filesystem::path& folder, std::span<const std::filesystem::path> files) {
  ReadSafetensors(files[0]).IgnoreError();
  StoredWeightNames(folder).IgnoreError();
  LoadWeights(folder, {{"a", at::empty({2})}, {"b", at::empty({1, 2})}},
              {.own_names = {{"c", "a"}}})
      .IgnoreError();
}

}  // namespace lockstep
