#include "trainer/store/sharded/rounds.h"

#include "base/status.h"

namespace lockstep {
namespace {

// A request's columns are followed by its offer of gradients.
enum Column { kNeed, kUnit, kHasWritten, kColumns };

}  // namespace

Rounds::Rounds(Communicator& hosts, ShardedTensors& tensors, GradientExchange& gradients)
    : hosts_(hosts),
      tensors_(tensors),
      gradients_(gradients),
      requests_(hosts.Allocate(hosts.size() * (kColumns + std::ssize(gradients.offer())), at::kLong)
                    .view({hosts.size(), -1})) {}

absl::Status Rounds::JoinUntil(Need need, int unit) {
  const at::NoGradGuard no_grad;
  while (true) {
    ASSIGN_OR_RETURN(const bool is_met, JoinOne(need, unit));
    if (is_met) return absl::OkStatus();
  }
}

absl::StatusOr<bool> Rounds::JoinOne(Need need, int unit) {
  using enum Need;
  const auto request_of = [&](int rank) {
    return std::span(requests_.data_ptr<int64_t>() + rank * requests_.size(1), requests_.size(1));
  };
  const std::span own = request_of(hosts_.rank());
  own[kNeed] = static_cast<int64_t>(need);
  own[kUnit] = need == kUnitGoingBack ? -unit : unit;
  own[kHasWritten] = tensors_.TakeNewsOfWrites() ? 1 : 0;
  std::ranges::copy(gradients_.offer(), own.begin() + kColumns);
  RETURN_IF_ERROR(hosts_.StartAllGather(requests_)->Wait());

  std::pair first(kToSettle, int64_t{0});
  bool any_has_written = false;
  std::vector<GradientExchange::Offer> offers;
  for (int rank = 0; rank < hosts_.size(); ++rank) {
    const std::span request = request_of(rank);
    first = std::min(first, {static_cast<Need>(request[kNeed]), request[kUnit]});
    any_has_written = any_has_written || request[kHasWritten] != 0;
    offers.emplace_back(request.begin() + kColumns, request.end());
  }
  const auto chosen = static_cast<int>(std::abs(first.second));
  const bool gathers = first.first <= kUnitGoingBack;
  const bool gets_its_unit = gathers && need <= kUnitGoingBack && unit == chosen;
  // What was gathered ahead may be from before the write.
  if (any_has_written) RETURN_IF_ERROR(tensors_.DropWhatIsAhead());
  if (gathers) RETURN_IF_ERROR(tensors_.Gather(chosen, gets_its_unit));
  if (gathers && !any_has_written)
    tensors_.GatherAhead(chosen, first.first == kUnitGoingBack ? -1 : 1);
  RETURN_IF_ERROR(gradients_.Send(std::move(offers)));
  if (first.first == kToSettle) {
    RETURN_IF_ERROR(gradients_.Finish());
    RETURN_IF_ERROR(tensors_.Forget());
  }
  return gets_its_unit || need == kToSendGradients || (need >= kEndOfTurn && need == first.first);
}

}  // namespace lockstep
