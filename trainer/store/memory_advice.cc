#include "trainer/store/memory_advice.h"

#include <absl/strings/str_format.h>

namespace lockstep {

std::string Gigabytes(int64_t bytes) { return absl::StrFormat("%.3g GB", bytes / 1e9); }

int64_t MemoryNeeds::LastingBytes() const {
  const int64_t sums = (store.reduction == Reduction::kExact ? 8 : 4) * parameters.trained;
  const int64_t weights =
      4 * ((1 + copies) * parameters.trained + parameters.frozen - parameters.placeholders);
  const int64_t state = 4 * parameters.trained * optimizer_numbers;
  if (store.shards_model) return (weights + sums + state) / store.GroupSize(ranks);
  return weights + sums + state / (store.shards_optimizer ? ranks : 1);
}

std::optional<std::string> MemoryNeeds::Advice(int64_t bytes_of_a_rank) const {
  if (LastingBytes() <= bytes_of_a_rank) return std::nullopt;
  std::string advice = absl::StrCat(
      "this run will not fit in memory: each rank needs ", Gigabytes(LastingBytes()),
      " for weights, gradient sums and the optimizer's state, before any activations, and has ",
      Gigabytes(bytes_of_a_rank), ".");
  MemoryNeeds sharded = *this;
  sharded.store.shards_model = true;
  sharded.store.shard_group_size = 0;
  if (optimizer_numbers == 0) sharded.optimizer_numbers = 2;
  if (sharded.LastingBytes() <= bytes_of_a_rank) {
    absl::StrAppend(&advice, " With ",
                    store.shards_model ? "--shard_group_size=0" : "--shard_model",
                    optimizer_numbers == 0 ? " --optimizer=adamw" : "", " it needs ",
                    Gigabytes(sharded.LastingBytes()), ".");
  } else {
    sharded.ranks = 1;
    absl::StrAppend(&advice, " Give it more GPUs or machines: with --shard_model it needs ",
                    Gigabytes(sharded.LastingBytes()), " on all of them together.");
  }
  if (parameters.trained > parameters.frozen)
    absl::StrAppend(&advice,
                    " With --lora_rank=16 or --freeze, the weights that are not trained need no "
                    "sums and no state.");
  return advice;
}

}  // namespace lockstep
