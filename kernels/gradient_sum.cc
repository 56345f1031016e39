#include "kernels/gradient_sum.h"

#include <cmath>

namespace lockstep::kernels {
namespace {

// The least float that is not below 2^63 / contributions.
float ScaledLimit(int64_t contributions) {
  const double exact = 0x1p63 / static_cast<double>(contributions);
  const auto limit = static_cast<float>(exact);
  return limit < exact ? std::nextafter(limit, INFINITY) : limit;
}

}  // namespace

void AddAsIntegers(const at::Tensor& gradient, int64_t contributions, bool overwrite,
                   const at::Tensor& sums, const at::Tensor& overflow, Path path) {
  CHECK_EQ(gradient.numel(), sums.numel());
  CHECK(sums.is_contiguous());
  const at::Tensor flat = gradient.contiguous().view(-1);
  const float limit = ScaledLimit(contributions);
  if (UsesVectorCode(path, flat)) {
    if (!simd::AddAsIntegers(flat.const_data_ptr<float>(), flat.numel(), kIntegerScale, limit,
                             overwrite, sums.data_ptr<int64_t>())) {
      overflow.fill_(1);
    }
    return;
  }
  at::Tensor scaled = flat.to(at::kFloat).mul(kIntegerScale);
  const at::Tensor too_large = scaled.abs().lt(limit).logical_not_();
  overflow.bitwise_or_(too_large.any());
  scaled.masked_fill_(too_large, 0).round_();
  overwrite ? sums.copy_(scaled) : sums.add_(scaled.to(at::kLong));
}

at::Tensor BlockSquares(const at::Tensor& sums, Path path) {
  CHECK(sums.is_contiguous() && sums.numel() % kBlockSize == 0);
  const int64_t blocks = sums.numel() / kBlockSize;
  if (!UsesVectorCode(path, sums))
    return sums.view({blocks, kBlockSize}).to(at::kDouble).square_().sum(1);
  at::Tensor squares = at::empty({blocks}, at::kDouble);
  if (sums.is_floating_point()) {
    simd::BlockSquares(sums.const_data_ptr<float>(), blocks, squares.data_ptr<double>());
  } else {
    simd::BlockSquares(sums.const_data_ptr<int64_t>(), blocks, squares.data_ptr<double>());
  }
  return squares;
}

}  // namespace lockstep::kernels
