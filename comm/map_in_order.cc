#include "comm/map_in_order.h"

#include "base/progress.h"
#include "base/status.h"
#include "comm/deal.h"

namespace lockstep {
namespace {

// Returns this rank's pieces for each round. Rounds bound the size of a message.
std::vector<std::vector<int64_t>> Rounds(const Communicator& communicator,
                                         std::span<const int64_t> costs) {
  constexpr int64_t kPiecesPerRankAndRound = 16;
  const int64_t round_size = kPiecesPerRankAndRound * communicator.size();
  std::vector<std::vector<int64_t>> rounds;
  for (int64_t first = 0; first < std::ssize(costs); first += round_size) {
    const auto round = costs.subspan(first, std::min(round_size, std::ssize(costs) - first));
    rounds.push_back(Deal(round, communicator.rank(), communicator.size()));
    for (int64_t& piece : rounds.back()) piece += first;
  }
  return rounds;
}

}  // namespace

std::vector<int64_t> OwnPieces(const Communicator& communicator, std::span<const int64_t> costs) {
  std::vector<int64_t> pieces;
  for (const std::vector<int64_t>& round : Rounds(communicator, costs))
    pieces.insert(pieces.end(), round.begin(), round.end());
  return pieces;
}

absl::StatusOr<std::vector<Json>> MapInOrder(
    Communicator& communicator, std::span<const int64_t> costs,
    absl::FunctionRef<absl::StatusOr<Json>(int64_t piece)> compute, Teamwork* teamwork) {
  std::vector<Json> results(costs.size());
  for (const std::vector<int64_t>& round : Rounds(communicator, costs)) {
    Json mine = Json::array();
    for (const int64_t piece : round) {
      ASSIGN_OR_RETURN(Json result, compute(piece));
      NoteProgress();
      mine.push_back(Json::array({piece, std::move(result)}));
      if (teamwork != nullptr) RETURN_IF_ERROR(teamwork->EndTurn());
    }
    if (teamwork != nullptr) RETURN_IF_ERROR(teamwork->Settle());
    // MessagePack carries every double, NaN included, as it is.
    std::string packed;
    Json::to_msgpack(mine, packed);
    ASSIGN_OR_RETURN(const std::vector<std::string> shares, communicator.AllGatherBytes(packed));
    for (const std::string& share : shares) {
      for (Json& entry : Json::from_msgpack(share)) {
        results.at(entry[0].get<size_t>()) = std::move(entry[1]);
      }
    }
  }
  return results;
}

}  // namespace lockstep
