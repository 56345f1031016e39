#pragma once

#include <cmath>
#include <cstdint>

#include "base/setting.h"

namespace lockstep {

// docs/sharding.md says what these send under --shard_model.
enum class Reduction {
  kExact,  // Integer sums give the same bits on any number of ranks.
  kFp32,   // It sends half the bytes, without that promise.
  kBf16,   // It sends a quarter of the bytes. Each rank still adds its own micro-batches in fp32.
};

struct StoreOptions {
  Reduction reduction = Reduction::kExact;
  double bucket_mb = 10;
  bool shards_optimizer = false;
  bool shards_model = false;
  int shard_group_size = 0;

  int64_t bucket_bytes() const { return std::llround(bucket_mb * (1 << 20)); }

  // Returns how many of the job's ranks share one copy of a sharded model.
  int GroupSize(int ranks) const {
    return shard_group_size > 0 && shard_group_size < ranks ? shard_group_size : ranks;
  }

  SettingGroup Settings() {
    using enum Reduction;
    return {
        "Numerics",
        {{"reduction", OneOf(reduction, {{"exact", kExact}, {"fp32", kFp32}, {"bf16", kBf16}}),
          "How gradients are summed: exact (the same bits on any number of ranks), fp32 or bf16."},
         {"bucket_mb", InRange(bucket_mb, 0, 1e6),
          "MiB of gradient sums in each collective. 0: all in one.", Setting::kFreeOnResume},
         {"shard_optimizer", shards_optimizer,
          "Each rank keeps the optimizer's state for its share of the weights alone. That saves "
          "memory, and with exact sums changes no bit.",
          Setting::kFreeOnResume},
         {"shard_model", shards_model,
          "Each rank keeps only its share of the weights, the gradient sums, the optimizer's state "
          "and the moving average. With exact sums that changes no bit.",
          Setting::kFreeOnResume},
         {"shard_group_size", InRange(shard_group_size, 0, 65536),
          "With --shard_model, so many consecutive ranks, such as those of a machine, share one "
          "copy of the model. 0: all ranks.",
          Setting::kFreeOnResume}}};
  }
};

}  // namespace lockstep
