#include "comm/deal.h"

#include <algorithm>
#include <numeric>

namespace lockstep {

std::vector<int64_t> Deal(std::span<const int64_t> costs, int rank, int ranks) {
  std::vector<int64_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](int64_t piece) { return costs[piece]; });
  std::vector<int64_t> loads(ranks);
  std::vector<int64_t> share;
  for (const int64_t piece : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += std::max<int64_t>(costs[piece], 1);
    if (lightest - loads.begin() == rank) share.push_back(piece);
  }
  std::ranges::sort(share);
  return share;
}

}  // namespace lockstep
