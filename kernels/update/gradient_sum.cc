#include "kernels/update/gradient_sum.h"

#include <cmath>

#include "kernels/device/launch.h"
#include "kernels/device/step_work.h"
#include "kernels/runtime/cpu.h"

namespace lockstep::kernels {
namespace {

// The least float that is not below 2^63 / addends.
float ScaledLimit(int64_t addends) {
  const double exact = 0x1p63 / static_cast<double>(addends);
  const auto limit = static_cast<float>(exact);
  return limit < exact ? std::nextafter(limit, INFINITY) : limit;
}

void AddOnDevice(std::span<const Contribution> contributions, float scale, float limit,
                 const at::Tensor& overflow, Path path) {
  device::AddAsIntegers work{
      .scale = scale, .limit = limit, .overflow = overflow.data_ptr<int64_t>()};
  std::vector<at::Tensor> dense;
  int32_t groups = 0;
  for (const auto& [gradient, sums, overwrite] : contributions) {
    work.parts[work.count++] = {dense.emplace_back(gradient.contiguous()).const_data_ptr<float>(),
                                sums.data_ptr<int64_t>(), sums.numel(), groups, overwrite};
    groups += device::ElementGroups(sums.numel());
    if (work.count == work.kMaxParts || dense.size() == contributions.size()) {
      device::Launch(work, std::exchange(groups, 0), overflow.device(), path);
      work.count = 0;
    }
  }
}

void AddOne(const Contribution& contribution, float scale, float limit, const at::Tensor& overflow,
            Path path) {
  const auto& [gradient, sums, overwrite] = contribution;
  const at::Tensor flat = gradient.contiguous().view(-1);
  if (UsesVectorCode(path, flat)) {
    std::atomic<bool> all_fit = true;
    ForEachPartOfRows(flat.numel(), 1, [&](int64_t first, int64_t count) {
      if (!simd::AddAsIntegers(In(flat) + first, count, scale, limit, overwrite,
                               sums.data_ptr<int64_t>() + first))
        all_fit = false;
    });
    if (!all_fit) overflow.fill_(1);
    return;
  }
  at::Tensor scaled = flat.mul(scale);
  const at::Tensor too_large = scaled.abs().lt(limit).logical_not_();
  overflow.bitwise_or_(too_large.any());
  scaled.masked_fill_(too_large, 0).round_();
  overwrite ? sums.copy_(scaled) : sums.add_(scaled.to(at::kLong));
}

}  // namespace

void AddAsIntegers(std::span<const Contribution> contributions, double loss_scale, int64_t addends,
                   const at::Tensor& overflow, Path path) {
  for (const Contribution& each : contributions)
    CHECK(each.sums.is_contiguous() && each.sums.numel() == each.gradient.numel());
  const auto scale = static_cast<float>(kIntegerScale / loss_scale);
  const float limit = ScaledLimit(addends);
  if (UsesDeviceCode(path, overflow))
    return AddOnDevice(contributions, scale, limit, overflow, path);
  for (const Contribution& each : contributions) AddOne(each, scale, limit, overflow, path);
}

void AddAsFloats(std::span<const Contribution> contributions, double loss_scale) {
  for (const bool overwrite : {true, false}) {
    std::vector<at::Tensor> gradients;
    std::vector<at::Tensor> sums;
    for (const Contribution& each : contributions) {
      if (each.overwrite != overwrite) continue;
      gradients.push_back(each.gradient);
      sums.push_back(each.sums.view_as(each.gradient));
    }
    if (sums.empty()) continue;
    if (loss_scale != 1) at::_foreach_mul_(gradients, 1 / loss_scale);
    overwrite ? at::_foreach_copy_(sums, gradients) : at::_foreach_add_(sums, gradients);
  }
}

at::Tensor BlockSquares(const at::Tensor& sums, Path path) {
  CHECK(sums.is_contiguous() && sums.numel() % kBlockSize == 0);
  const int64_t blocks = sums.numel() / kBlockSize;
  if (path == Path::kAten) return sums.view({blocks, kBlockSize}).to(at::kDouble).square_().sum(1);
  at::Tensor squares = at::empty({blocks}, sums.options().dtype(at::kDouble));
  if (UsesDeviceCode(path, sums)) {
    using Work = device::BlockSquares;
    const at::Tensor partials = squares.new_empty({blocks, Work::kPartials});
    device::Launch(Work{{sums.const_data_ptr(), !sums.is_floating_point()},
                        blocks,
                        partials.data_ptr<double>(),
                        squares.data_ptr<double>()},
                   device::CeilDivide(blocks, Work::kBlocksInGroup), sums.device(), path);
    return squares;
  }
  const auto square = [&](const auto* values) {
    ForEachPartOfRows(blocks, kBlockSize, [&](int64_t first, int64_t count) {
      simd::BlockSquares(values + first * kBlockSize, count, squares.data_ptr<double>() + first);
    });
  };
  sums.is_floating_point() ? square(sums.const_data_ptr<float>())
                           : square(sums.const_data_ptr<int64_t>());
  return squares;
}

at::Tensor OrderedSum(at::Tensor values, Path path) {
  CHECK(values.is_contiguous() && values.numel() > 0);
  while (values.numel() > 1) {
    const int64_t runs = device::CeilDivide(values.numel(), device::SumRuns::kRunSize);
    const at::Tensor sums = values.new_empty({runs});
    device::Launch(
        device::SumRuns{values.const_data_ptr<double>(), values.numel(), sums.data_ptr<double>()},
        device::RowGroups(runs), values.device(), path);
    values = sums;
  }
  return values;
}

}  // namespace lockstep::kernels
