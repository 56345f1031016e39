#include "kernels/runtime/weight_matrix.h"

#include "kernels/runtime/cpu.h"
#include "kernels/runtime/lazy_tensor.h"
#include "kernels/runtime/weight_casts.h"
#include "kernels/simd/scratch.h"
#include "kernels/simd/simd.h"

namespace lockstep::kernels {
namespace {

thread_local Int8Scope* open_scope = nullptr;

// Returns some of the rows of a matrix. They last until this thread's next call.
simd::Matrix RowsInFp32(const at::Tensor& matrix, int64_t first, int64_t count) {
  if (matrix.scalar_type() == at::kFloat) return Rows(matrix).Rows(first, count);
  const int64_t width = matrix.size(1);
  const int64_t rows = std::min(count, matrix.size(0) - first);
  float* wide = simd::Scratch(simd::Room::kWeights, rows * width);
  if (matrix.scalar_type() == at::kBFloat16) {
    simd::Widen(static_cast<const uint16_t*>(matrix.const_data_ptr()) + first * width, rows * width,
                wide);
  } else {
    std::copy_n(matrix.const_data_ptr<at::Half>() + first * width, rows * width, wide);
  }
  return {wide, rows, width, width};
}

// A 16-bit weight is widened in parts. For a decoder's few inputs they stay in the cache.
int64_t RowsInPart(const at::Tensor& weight, int64_t inputs) {
  if (weight.scalar_type() == at::kFloat) return weight.size(0);
  return simd::RoundUp((inputs <= 48 ? 96 << 10 : 2 << 20) / weight.size(1) + 1, 48);
}

// Some inputs of a trained layer have far larger weights than the rest, and would set the scale for
// all. As in SmoothQuant (Xiao et al. 2023), half of that difference moves to the inputs. A sample
// of the rows shows it well enough.
std::vector<float> InputFactors(const at::Tensor& weight) {
  std::vector<float> squares(weight.size(1));
  for (int64_t row = 0; row < weight.size(0); row += weight.size(0) / 256 + 1) {
    const float* values = RowsInFp32(weight, row, 1).data;
    for (size_t i = 0; i < squares.size(); ++i) squares[i] += values[i] * values[i];
  }
  const float least = simd::Sum(squares.data(), weight.size(1)) / weight.size(1) / 1e4F + 1e-30F;
  for (float& square : squares) square = std::sqrt(std::sqrt(square + least));
  return squares;
}

std::shared_ptr<const simd::Int8Weight> Pack(const at::Tensor& weight) {
  const auto packed = std::make_shared<simd::Int8Weight>(weight.size(0), InputFactors(weight));
  ForEachPart(weight.size(0), simd::Int8Weight::kOutputUnit, [&](int64_t first, int64_t count) {
    packed->Set(first, RowsInFp32(weight, first, count));
  });
  return packed;
}

bool HasPairs(const at::Tensor& weight) {
  return weight.scalar_type() == at::kBFloat16 && weight.size(1) % 2 == 0 &&
         reinterpret_cast<uintptr_t>(weight.const_data_ptr()) % sizeof(float) == 0;
}

}  // namespace

Int8Scope::Int8Scope(std::span<const at::Tensor> weights) {
  for (const at::Tensor& weight : weights) {
    // Copies of lazy weights would add up to the whole model.
    if (!IsLazy(weight)) lasting_.insert(weight.storage().unsafeGetStorageImpl());
  }
  CHECK(std::exchange(open_scope, this) == nullptr);
}

Int8Scope::~Int8Scope() { open_scope = nullptr; }

std::shared_ptr<const simd::Int8Weight> Int8Scope::Packed(const at::Tensor& weight) {
  if (open_scope == nullptr) return nullptr;
  if (!open_scope->lasting_.contains(weight.storage().unsafeGetStorageImpl())) return Pack(weight);
  auto& packed = open_scope->packed_[{weight.const_data_ptr(), weight.size(0)}];
  if (!packed) packed = Pack(weight);
  return packed;
}

WeightMatrix::WeightMatrix(at::Tensor weight, simd::Multiplier multiply, bool allows_int8)
    : weight_(multiply == simd::MultiplyInBf16 ? WeightCasts::Cast(weight, at::kBFloat16)
                                               : std::move(weight)),
      multiply_(multiply),
      packed_(allows_int8 ? Int8Scope::Packed(weight_) : nullptr) {}

void WeightMatrix::Apply(simd::Matrix x, simd::Addend addend, simd::OutMatrix out) const {
  if (packed_) {
    const auto apply = [&](int64_t row, int64_t column, simd::OutMatrix part) {
      packed_->Apply(x.Rows(row, part.rows), column, addend.From(row, column), part);
    };
    return ShareProduct(out, x.columns, apply, simd::Int8Weight::kOutputUnit);
  }
  ShareProduct(out, x.columns, [&](int64_t row, int64_t column, simd::OutMatrix part) {
    const simd::Matrix rows = x.Rows(row, part.rows);
    const simd::Addend before = addend.From(row, column);
    if (multiply_ == simd::MultiplyInBf16 && HasPairs(weight_)) {
      const simd::Matrix pairs{static_cast<const float*>(weight_.const_data_ptr()), out.columns,
                               x.columns / 2, x.columns / 2};
      return simd::MultiplyByPairs(rows, pairs.Rows(column, part.columns).Transposed(), before,
                                   part);
    }
    const int64_t step = RowsInPart(weight_, rows.rows);
    for (int64_t first = 0; first < part.columns; first += step) {
      const simd::OutMatrix own = part.Columns(first, step);
      multiply_(rows, RowsInFp32(weight_, column + first, own.columns).Transposed(),
                before.From(0, first), own);
    }
  });
}

float WeightMatrix::OutputInFp32(const float* x, int64_t output) const {
  return simd::Dot(x, RowsInFp32(weight_, output, 1).data, weight_.size(1));
}

void MultiplyByWeight(simd::Multiplier multiply, simd::Matrix x, const at::Tensor& weight,
                      simd::OutMatrix out) {
  const int64_t step = RowsInPart(weight, x.rows);
  for (int64_t first = 0; first < weight.size(0); first += step) {
    MultiplyMatrices(multiply, x.Columns(first, step), RowsInFp32(weight, first, step),
                     first == 0 ? simd::Addend{} : simd::Addend::Of(out), out);
  }
}

}  // namespace lockstep::kernels
