#include "trainer/store/parameter_store.h"

#include "eval/replicas.h"
#include "trainer/store/replicated_store.h"
#include "trainer/store/sharded/sharded_store.h"

namespace lockstep {

absl::StatusOr<std::unique_ptr<ParameterStore>> InitializeStore(Task& task, RandomKey key,
                                                                Communicator& communicator,
                                                                const StoreOptions& options) {
  if (options.shards_model) return InitializeShardedStore(task, key, communicator, options);
  RETURN_IF_ERROR(InitializeTask(task, key, communicator));
  return MakeReplicatedStore(task.module(), communicator, options);
}

}  // namespace lockstep
