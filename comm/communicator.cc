#include "comm/communicator.h"

#include "base/status.h"

namespace lockstep {
namespace {

class Ended final : public Collective {
 public:
  explicit Ended(absl::Status outcome) : outcome_(std::move(outcome)) {}
  absl::Status WaitUntil(Deadline) override { return outcome_; }

 private:
  absl::Status outcome_;
};

class SoloCommunicator final : public Communicator {
 public:
  explicit SoloCommunicator(at::Device device) : device_(device) {}

  int rank() const override { return 0; }
  int size() const override { return 1; }
  std::string_view backend() const override { return "solo"; }
  at::Device device() const override { return device_; }
  void Abort() override { aborted_ = true; }

 private:
  std::unique_ptr<Collective> Begin(const Operation&, const at::Tensor&) override {
    return EndedCollective(aborted_ ? AbortedHere() : absl::OkStatus());
  }

  at::Device device_;
  std::atomic<bool> aborted_ = false;
};

// From a matrix on the CPU in which this rank's row is filled, to one in which all are.
absl::StatusOr<at::Tensor> GatherRows(Communicator& communicator, const at::Tensor& rows) {
  const at::Tensor gathered = rows.to(communicator.device());
  // With any deadline the host waits in the collective, which can report an abort; a copy cannot.
  const Deadline deadline = kNoDeadline - std::chrono::seconds(1);
  RETURN_IF_ERROR(communicator.StartAllGather(gathered)->WaitUntil(deadline));
  return gathered.cpu();
}

}  // namespace

std::unique_ptr<Collective> Communicator::Start(const Operation& operation,
                                                const at::Tensor& tensor) {
  if (operation.kind == CollectiveKind::kBarrier) return Begin(operation, {});
  CHECK(tensor.is_contiguous() && tensor.device() == device());
  CHECK(operation.root >= 0 && operation.root < size()) << operation.root;
  CHECK(!operation.HasParts() || tensor.numel() % size() == 0)
      << tensor.numel() << " elements have no " << size() << " equal parts";
  constexpr std::array kCombinable{at::kLong, at::kDouble, at::kFloat, at::kBFloat16};
  CHECK(!operation.Reduces() || std::ranges::count(kCombinable, tensor.scalar_type()) > 0)
      << tensor.scalar_type();
  if (tensor.numel() == 0) return EndedCollective(absl::OkStatus());
  return Begin(operation, tensor.detach().view(-1));
}

absl::StatusOr<std::vector<std::string>> Communicator::AllGatherBytes(std::string_view bytes) {
  ASSIGN_OR_RETURN(const at::Tensor sizes,
                   GatherRows(*this, at::full({size()}, std::ssize(bytes), at::kLong)));
  at::Tensor rows = at::zeros({size(), sizes.max().item<int64_t>()}, at::kByte);
  bytes.copy(static_cast<char*>(rows[rank()].data_ptr()), bytes.size());
  ASSIGN_OR_RETURN(rows, GatherRows(*this, rows));
  std::vector<std::string> gathered(size());
  for (int peer = 0; peer < size(); ++peer) {
    gathered[peer] = std::string_view(static_cast<const char*>(rows[peer].const_data_ptr()),
                                      sizes[peer].item<int64_t>());
  }
  return gathered;
}

absl::StatusOr<Communicator*> Communicator::Split(const Subgroup& subgroup) {
  if (std::ssize(subgroup.ranks) == size() && subgroup.device == device()) return this;
  ASSIGN_OR_RETURN(std::unique_ptr<Communicator> made,
                   subgroup.ranks.size() == 1 ? MakeSoloCommunicator(subgroup.device)
                                              : connector_(subgroup, subgroups_.size()));
  return subgroups_.emplace_back(std::move(made)).get();
}

std::unique_ptr<Collective> EndedCollective(absl::Status outcome) {
  return std::make_unique<Ended>(std::move(outcome));
}

absl::Status AbortedHere() { return absl::CancelledError("the communicator was aborted"); }

std::unique_ptr<Communicator> MakeSoloCommunicator(at::Device device) {
  return std::make_unique<SoloCommunicator>(device);
}

}  // namespace lockstep
