#include "trainer/store/sharded/sharded_tensors.h"

#include "base/status.h"
#include "eval/replicas.h"
#include "kernels/runtime/lazy_tensor.h"

namespace lockstep {

class ShardedTensors::Loan final : public kernels::Lender {
 public:
  Loan(ShardedTensors& owner, int unit, size_t index, int64_t size)
      : owner_(owner), unit_(unit), index_(index), size_(size) {}

  absl::StatusOr<at::Tensor> Lend() override {
    if (unit().wholes.empty()) {
      for (Unit& other : owner_.units_) {
        if (!other.stays) other.wholes.clear();
      }
      RETURN_IF_ERROR(owner_.fetch_(unit_));
    }
    return unit().wholes[index_].narrow(0, 0, size_);
  }

  void Keep(const at::Tensor& values) override {
    CopyPart(values, owner_.sharers_.rank(), unit().parts[index_]);
    // The unit may have been gathered anew since it lent these values.
    if (!unit().wholes.empty()) unit().wholes[index_] = values;
    owner_.has_written_ = true;
    owner_.checksum_of_writes_ = ExtendChecksum(owner_.checksum_of_writes_, values);
  }

 private:
  Unit& unit() const { return owner_.units_[unit_]; }

  ShardedTensors& owner_;
  const int unit_;
  const size_t index_;
  const int64_t size_;
};

ShardedTensors::ShardedTensors(Communicator& sharers, int64_t message_bytes,
                               std::function<absl::Status(int)> fetch)
    : sharers_(sharers),
      buffer_(sharers.Allocate(message_bytes, at::kByte)),
      fetch_(std::move(fetch)) {}

int ShardedTensors::AddUnit(bool stays) {
  units_.push_back({.stays = stays});
  return static_cast<int>(units_.size()) - 1;
}

at::Tensor ShardedTensors::Add(int unit, const at::Tensor& part, at::IntArrayRef sizes) {
  Unit& own = units_[unit];
  const size_t index = own.parts.size();
  own.parts.push_back(part);
  AddToMessages(index, part.nbytes(), buffer_.numel() / sharers_.size(), own.messages);
  own.wholes.clear();
  has_written_ = true;
  return kernels::MakeLazy(
      sizes, part.options(),
      std::make_unique<Loan>(*this, unit, index, c10::multiply_integers(sizes)));
}

void ShardedTensors::Send(const Unit& unit, const Message& message) {
  const at::Tensor rows = message.RowsIn(buffer_, sharers_.size());
  for (const Piece& piece : message.pieces)
    piece.InMessage(rows[sharers_.rank()])
        .copy_(piece.InPart(unit.parts[piece.tensor].view(at::kByte)));
  sending_ = sharers_.StartAllGather(rows);
}

absl::Status ShardedTensors::Gather(int unit, bool is_wanted) {
  if (ahead_ != unit) RETURN_IF_ERROR(DropWhatIsAhead());
  Unit& own = units_[unit];
  const int ranks = sharers_.size();
  std::vector<at::Tensor> wholes;
  for (size_t i = 0; is_wanted && i < own.parts.size(); ++i)
    wholes.push_back(own.parts[i].new_empty({ranks * own.parts[i].numel()}));
  for (const Message& message : own.messages) {
    if (!std::exchange(ahead_, std::nullopt)) Send(own, message);
    RETURN_IF_ERROR(sending_->Wait());
    if (!is_wanted) continue;
    for (const Piece& piece : message.pieces) {
      piece.InPart(wholes[piece.tensor].view(at::kByte).view({ranks, -1}))
          .copy_(piece.InMessage(message.RowsIn(buffer_, ranks)));
    }
  }
  if (is_wanted) own.wholes = std::move(wholes);
  return absl::OkStatus();
}

void ShardedTensors::GatherAhead(int unit, int direction) {
  for (int next = unit + direction; next >= 0 && next < std::ssize(units_); next += direction) {
    if (units_[next].stays || units_[next].messages.empty()) continue;
    Send(units_[next], units_[next].messages[0]);
    ahead_ = next;
    return;
  }
}

absl::Status ShardedTensors::DropWhatIsAhead() {
  return std::exchange(ahead_, std::nullopt) ? sending_->Wait() : absl::OkStatus();
}

absl::Status ShardedTensors::Forget() {
  for (Unit& unit : units_) unit.wholes.clear();
  return DropWhatIsAhead();
}

void CopyPart(const at::Tensor& whole, int rank, const at::Tensor& part) {
  const at::Tensor own =
      whole.detach().flatten().slice(0, rank * part.numel(), (rank + 1) * part.numel());
  part.narrow(0, 0, own.numel()).copy_(own);
}

}  // namespace lockstep
