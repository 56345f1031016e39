// Tensors of which each rank holds a part, and which are gathered a unit at a time.
#pragma once

#include <absl/crc/crc32c.h>

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "comm/communicator.h"
#include "trainer/store/sharded/messages.h"

namespace lockstep {

// All ranks add the same units and tensors, and make the same calls of the methods that return a
// status.
class ShardedTensors {
 public:
  // An operation on a tensor that is not here calls `fetch`, which must lead to Gather(unit, true).
  ShardedTensors(Communicator& sharers, int64_t message_bytes,
                 std::function<absl::Status(int unit)> fetch);

  // Returns the new unit's number. A rank holds one unit at a time, beside those that stay until
  // the next call of Forget.
  int AddUnit(bool stays);

  // Returns the whole tensor, which is lazy. `part` is this rank's, and has PartSize elements. An
  // operation that writes to the whole tensor must run alike on all ranks, and changes the parts.
  at::Tensor Add(int unit, const at::Tensor& part, at::IntArrayRef sizes);

  // Gathers a unit, and keeps it if this rank wants it.
  absl::Status Gather(int unit, bool is_wanted);

  // Starts to gather the nearest unit after this one (`direction` 1) or before it (-1) that does
  // not stay. It must follow Gather.
  void GatherAhead(int unit, int direction);
  absl::Status DropWhatIsAhead();

  // Frees all gathered units, after which the parts may change.
  absl::Status Forget();

  // Says whether this rank has written to a tensor since the last call.
  bool TakeNewsOfWrites() { return std::exchange(has_written_, false); }
  // It covers all values that have been written, so it is equal on ranks that have written alike.
  absl::crc32c_t checksum_of_writes() const { return checksum_of_writes_; }

 private:
  class Loan;

  struct Unit {
    bool stays;
    std::vector<at::Tensor> parts;
    std::vector<Message> messages;   // They count bytes.
    std::vector<at::Tensor> wholes;  // It is empty unless the unit is here.
  };

  void Send(const Unit& unit, const Message& message);

  Communicator& sharers_;
  const at::Tensor buffer_;
  const std::function<absl::Status(int)> fetch_;
  std::vector<Unit> units_;
  std::unique_ptr<Collective> sending_;
  std::optional<int> ahead_;  // The first message of this unit is under way.
  bool has_written_ = false;
  absl::crc32c_t checksum_of_writes_{0};
};

// Copies a rank's part out of a whole tensor. The padding stays as it is.
void CopyPart(const at::Tensor& whole, int rank, const at::Tensor& part);

}  // namespace lockstep
