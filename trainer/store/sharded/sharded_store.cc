#include "trainer/store/sharded/sharded_store.h"

#include <ATen/ceil_div.h>
#include <absl/cleanup/cleanup.h>

#include <numeric>

#include "base/status_error.h"
#include "eval/replicas.h"
#include "models/io/model_folder.h"
#include "models/io/placeholder.h"
#include "trainer/store/gradient_taps.h"
#include "trainer/store/sharded/rounds.h"
#include "trainer/store/sharded/units.h"

namespace lockstep {
namespace {

using Entry = FlatParameters::Entry;
using kernels::kBlockSize;
using Need = Rounds::Need;

struct Team {
  Communicator& all;
  Communicator& sharers;   // These ranks hold one copy of the model.
  Communicator& hosts;     // They are the same ranks, joined through the host's memory.
  Communicator& replicas;  // These ranks hold the same parts.
};

absl::StatusOr<Team> FormTeam(Communicator& all, const StoreOptions& options, int64_t trained) {
  const int size = options.GroupSize(all.size());
  if (all.size() % size != 0) {
    return BadInput("--shard_group_size is ", size, ", which does not divide the ", all.size(),
                    " ranks");
  }
  std::vector<int> group(size);
  std::iota(group.begin(), group.end(), all.rank() / size * size);
  std::vector<int> peers;
  for (int rank = all.rank() % size; rank < all.size(); rank += size) peers.push_back(rank);
  ASSIGN_OR_RETURN(Communicator* const sharers,
                   all.Split({group, all.device(), 8 * trained / size}));
  ASSIGN_OR_RETURN(Communicator* const hosts,
                   all.device().is_cpu() ? sharers : all.Split({group, at::kCPU}));
  ASSIGN_OR_RETURN(Communicator* const replicas,
                   all.Split({peers, all.device(), 8 * trained / size}));
  return Team{all, *sharers, *hosts, *replicas};
}

// On the CPU, the ranks of a machine share a placeholder's mapping of its file already.
bool IsSharded(const at::Tensor& parameter, at::Device device) {
  return !IsPlaceholder(parameter) || !device.is_cpu();
}

// Returns the elements of a message that holds the largest block, or a bucket if the model has as
// much.
int64_t MessageSize(std::span<const ParameterUnit> units, int ranks, const StoreOptions& options,
                    absl::FunctionRef<bool(const at::Tensor&)> counts) {
  int64_t largest_block = ranks * kBlockSize;
  int64_t total = 0;
  for (const ParameterUnit& unit : units) {
    int64_t size = 0;
    for (const at::Tensor& parameter : unit.parameters)
      size += counts(parameter) ? ranks * PartSize(parameter, ranks) : 0;
    if (unit.is_block) largest_block = std::max(largest_block, size);
    total += size;
  }
  const int64_t bucket = std::min<int64_t>(total, options.bucket_bytes() / sizeof(float));
  return at::round_up(std::max(largest_block, bucket), ranks * kBlockSize);
}

// The gradient's norm adds a square for each kBlockSize sums. Returns where each square of an
// unsharded run lies among those of all ranks.
at::Tensor UnshardedOrder(const FlatParameters& parts) {
  const int64_t blocks_of_a_rank = parts.weights.numel() / kBlockSize;
  std::vector<int64_t> places;
  for (const Entry& entry : parts.entries) {
    const int64_t in_part = (entry.end - entry.begin) / kBlockSize;
    for (int64_t block = 0; block * kBlockSize < entry.parameter.numel(); ++block)
      places.push_back(block / in_part * blocks_of_a_rank + entry.begin / kBlockSize +
                       block % in_part);
  }
  return at::tensor(places).to(parts.weights.device());
}

class ShardedStore final : public ParameterStore {
 public:
  ShardedStore(torch::nn::Module& module, const Team& team, const StoreOptions& options)
      : module_(module),
        team_(team),
        units_(UnitsOf(module)),
        parts_(FlatParameters::Parts(module, team.sharers)),
        shard_(parts_.weights.numel()),
        sums_(team.replicas.Allocate(
            shard_.size(), options.reduction == Reduction::kExact ? at::kLong : at::kFloat)),
        unsharded_order_(UnshardedOrder(parts_)),
        tensors_(team.sharers,
                 sizeof(float) * MessageSize(units_, team.sharers.size(), options,
                                             [&](const at::Tensor& each) {
                                               return IsSharded(each, team.all.device());
                                             }),
                 [this](int unit) {
                   return rounds_.JoinUntil(
                       is_going_back_ ? Need::kUnitGoingBack : Need::kUnitGoingForward, unit);
                 }),
        gradients_(parts_, sums_, team.sharers,
                   MessageSize(units_, team.sharers.size(), options,
                               [](const at::Tensor& each) { return each.requires_grad(); }),
                   options.reduction == Reduction::kBf16 ? at::kBFloat16 : at::kFloat),
        rounds_(team.hosts, tensors_, gradients_) {
    for (const Entry& entry : parts_.entries)
      entries_[entry.parameter.unsafeGetTensorImpl()] = &entry;
  }

  absl::Status Initialize(Task& task, RandomKey key) {
    std::map<const void*, int> placeholders;
    std::vector<std::pair<at::Tensor, at::Tensor>> sharded;
    for (const ParameterUnit& unit : units_) {
      const int number = tensors_.AddUnit(/*stays=*/!unit.is_block);
      for (const at::Tensor& parameter : unit.parameters) {
        if (IsPlaceholder(parameter)) {
          placeholders[parameter.unsafeGetTensorImpl()] = number;
        } else {
          sharded.emplace_back(parameter, ShareOut(parameter, number));
        }
      }
    }
    if (!team_.all.device().is_cpu()) {
      AfterFillingPlaceholder() = [&](const at::Tensor& weight) {
        ShareOut(weight, placeholders.at(weight.unsafeGetTensorImpl()));
      };
    }
    const absl::Cleanup unset = [] { AfterFillingPlaceholder() = nullptr; };
    RETURN_IF_ERROR(InitializeTask(task, key, team_.all, this));
    for (const auto& item : module_.named_parameters()) {
      if (item->requires_grad() != entries_.contains(item->unsafeGetTensorImpl()))
        return BadInput(
            "--shard_model needs to know what is trained before the task's Initialize, which "
            "changes that for ",
            item.key());
    }
    // A task may have given a parameter other memory, in place of writing to it.
    for (const auto& [parameter, whole] : sharded) {
      if (!parameter.is_alias_of(whole)) parameter.set_data(whole.copy_(parameter.detach()));
    }
    RETURN_IF_ERROR(Settle());
    taps_.emplace(parts_, std::bind_front(&ShardedStore::Accept, this));
    return CheckShardedWeights();
  }

  const FlatParameters& parameters() const override { return parts_; }
  const Shard& shard() const override { return shard_; }

  absl::Status EndTurn() override { return rounds_.JoinUntil(Need::kEndOfTurn); }
  absl::Status Settle() override { return rounds_.JoinUntil(Need::kToSettle); }

  void BeginStep(const Summation& summation) override { gradients_.BeginStep(summation); }

  void Backward(const at::Tensor& loss, int64_t micro_batch, bool) override {
    micro_batch_ = micro_batch;
    is_going_back_ = true;
    gradients_.summation().Backward(loss);
    is_going_back_ = false;
  }

  absl::StatusOr<GradientSum> FinishStep() override {
    RETURN_IF_ERROR(Settle());
    RETURN_IF_ERROR(team_.replicas.StartAllReduce(sums_)->Wait());
    return GradientSum{sums_};
  }

  absl::StatusOr<at::Tensor> SquaredNorm(const GradientSum& sum) override {
    const at::Tensor squares = kernels::BlockSquares(sum.values).repeat({team_.sharers.size()});
    RETURN_IF_ERROR(team_.sharers.StartAllGather(squares)->Wait());
    return kernels::OrderedSum(squares.index_select(0, unsharded_order_));
  }

  // Nothing has been gathered since the step settled, and the next gather reads the new parts.
  absl::Status Publish() override { return absl::OkStatus(); }

  absl::Status WithWhole(const NamedTensors& vectors, TensorsUser body) override {
    for (const auto& [kind, vector] : vectors) AddState(kind, vector);
    RETURN_IF_ERROR(body(state_));
    return Settle();
  }

  std::vector<at::Tensor> Wholes(const std::string& kind, const at::Tensor& vector) override {
    AddState(kind, vector);
    std::vector<at::Tensor> wholes;
    wholes.reserve(parts_.entries.size());
    for (const Entry& entry : parts_.entries)
      wholes.push_back(state_.at(absl::StrCat(kind, ".", entry.name)));
    return wholes;
  }

  absl::Status CheckReplicas() override {
    RETURN_IF_ERROR(CheckSameWeights(module_, team_.all));
    return CheckShardedWeights();
  }

 private:
  absl::Status CheckShardedWeights() {
    ASSIGN_OR_RETURN(const std::vector<std::string> writes,
                     team_.all.AllGatherBytes(absl::StrCat(tensors_.checksum_of_writes())));
    const bool has_replicas = team_.replicas.size() > 1;
    ASSIGN_OR_RETURN(const std::vector<std::string> parts,
                     team_.all.AllGatherBytes(
                         has_replicas ? absl::StrCat(ExtendChecksum({}, parts_.weights)) : ""));
    for (int rank = 1; rank < team_.all.size(); ++rank) {
      const int other = writes[rank] != writes[0] ? 0 : rank % team_.sharers.size();
      if (writes[rank] != writes[other] || parts[rank] != parts[other])
        return BadInput("ranks ", other, " and ", rank, " differ in their weights");
    }
    return absl::OkStatus();
  }

  // Keeps this rank's part of the parameter, makes the parameter lazy, and returns its new data.
  at::Tensor ShareOut(const at::Tensor& parameter, int unit) {
    const auto trained = entries_.find(parameter.unsafeGetTensorImpl());
    const at::Tensor part =
        trained != entries_.end()
            ? trained->second->SpanIn(parts_.weights)
            : at::zeros({PartSize(parameter, team_.sharers.size())},
                        at::device(team_.all.device()).dtype(parameter.dtype()));
    CopyPart(parameter, team_.sharers.rank(), part);
    at::Tensor whole = tensors_.Add(unit, part, parameter.sizes());
    parameter.set_data(whole);
    return whole;
  }

  void AddState(const std::string& kind, const at::Tensor& vector) {
    if (state_.contains(absl::StrCat(kind, ".", parts_.entries[0].name))) return;
    for (const ParameterUnit& unit : units_) {
      const int number = tensors_.AddUnit(/*stays=*/false);
      for (const at::Tensor& parameter : unit.parameters) {
        if (!parameter.requires_grad()) continue;
        const Entry& entry = *entries_.at(parameter.unsafeGetTensorImpl());
        state_[absl::StrCat(kind, ".", entry.name)] =
            tensors_.Add(number, entry.SpanIn(vector), parameter.sizes());
      }
    }
  }

  // Gradients leave in the next round, which usually gathers the block before theirs.
  void Accept(size_t entry, const at::Tensor& gradient) {
    if (gradients_.HoldsAFullMessage()) ThrowIfError(rounds_.JoinUntil(Need::kToSendGradients));
    gradients_.Hold(entry, gradient, micro_batch_);
  }

  const torch::nn::Module& module_;
  const Team team_;
  const std::vector<ParameterUnit> units_;
  const FlatParameters parts_;
  std::map<const void*, const Entry*> entries_;  // Their keys are the parameters.
  const Shard shard_;
  const at::Tensor sums_;
  const at::Tensor unsharded_order_;
  ShardedTensors tensors_;
  GradientExchange gradients_;
  Rounds rounds_;
  std::optional<GradientTaps> taps_;
  NamedTensors state_;  // These lazy tensors read from other vectors than the weights.
  int64_t micro_batch_ = 0;
  bool is_going_back_ = false;
};

}  // namespace

absl::StatusOr<std::unique_ptr<ParameterStore>> InitializeShardedStore(
    Task& task, RandomKey key, Communicator& communicator, const StoreOptions& options) {
  ASSIGN_OR_RETURN(const Team team,
                   FormTeam(communicator, options, CountParameters(task.module()).trained));
  auto store = std::make_unique<ShardedStore>(task.module(), team, options);
  RETURN_IF_ERROR(store->Initialize(task, key));
  return store;
}

}  // namespace lockstep
