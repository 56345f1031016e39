#pragma once

#include "trainer/store/parameter_store.h"

namespace lockstep {

// Every rank holds all weights and sums. With `shards_optimizer`, it updates only a shard of them.
// The module must have its weights, on the communicator's device.
std::unique_ptr<ParameterStore> MakeReplicatedStore(torch::nn::Module& module,
                                                    Communicator& communicator,
                                                    const StoreOptions& options);

}  // namespace lockstep
