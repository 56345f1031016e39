#pragma once

#include "trainer/store/parameter_store.h"

namespace lockstep {

// Each rank of a group holds its part of every weight and sum (ZeRO's third stage: Rajbhandari et
// al. 2020). The task's parameters become lazy tensors before they get their values, so no rank
// ever has them all.
absl::StatusOr<std::unique_ptr<ParameterStore>> InitializeShardedStore(Task& task, RandomKey key,
                                                                       Communicator& communicator,
                                                                       const StoreOptions& options);

}  // namespace lockstep
