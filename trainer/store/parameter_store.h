// Where a run's weights and gradient sums lie: whole on every rank, or shared out among the ranks.
#pragma once

#include <absl/functional/function_ref.h>
#include <absl/status/statusor.h>

#include <memory>

#include "comm/communicator.h"
#include "comm/teamwork.h"
#include "models/io/safetensors.h"
#include "models/task.h"
#include "trainer/store/flat_parameters.h"
#include "trainer/store/gradient_sum.h"
#include "trainer/store/shard.h"

namespace lockstep {

// In a step, call BeginStep, then Backward and EndTurn for each micro-batch of this rank (there may
// be none), then FinishStep, and after an update Publish. All methods from FinishStep on are
// collectives. With exact sums, every form of store gives the same bits.
class ParameterStore : public Teamwork {
 public:
  // Returns the weights that this rank holds, and the part of them that it updates.
  virtual const FlatParameters& parameters() const = 0;
  virtual const Shard& shard() const = 0;

  virtual void BeginStep(const Summation& summation) = 0;

  // Adds the gradient of `loss`. `micro_batch` is its place in the step, and `last` says that this
  // rank has no further one.
  virtual void Backward(const at::Tensor& loss, int64_t micro_batch, bool last) = 0;

  // Returns the sum over all ranks, which is valid until the next call of BeginStep or WithWhole.
  virtual absl::StatusOr<GradientSum> FinishStep() = 0;

  // Returns the squared norm of that sum's values, as one fp64 element on their device.
  virtual absl::StatusOr<at::Tensor> SquaredNorm(const GradientSum& sum) = 0;

  // Lets the model see the weights that the ranks have updated.
  virtual absl::Status Publish() = 0;

  // Each of `vectors` has a number for every weight that this rank holds, or for every weight of
  // its shard. `body` gets them as a whole tensor for each parameter, named KIND.PARAMETER after
  // the vector's key. What it writes to those, alike on all ranks, is kept. Each kind is always the
  // same vector.
  using TensorsUser = absl::FunctionRef<absl::Status(const NamedTensors&)>;
  virtual absl::Status WithWhole(const NamedTensors& vectors, TensorsUser body) = 0;

  // `vector` has a number for every weight that this rank holds. Returns a whole tensor for each
  // entry of parameters(), which reads from the vector for as long as the store lives.
  virtual std::vector<at::Tensor> Wholes(const std::string& kind, const at::Tensor& vector) = 0;

  // Fails on every rank unless all have the same weights.
  virtual absl::Status CheckReplicas() = 0;
};

// Gives the task its weights, on the communicator's device and in the form that the options ask
// for. It is a collective. The task and the communicator must outlive the store, and a sharded
// model cannot run once its store has gone.
absl::StatusOr<std::unique_ptr<ParameterStore>> InitializeStore(Task& task, RandomKey key,
                                                                Communicator& communicator,
                                                                const StoreOptions& options);

}  // namespace lockstep
