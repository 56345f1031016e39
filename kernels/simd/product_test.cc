// The products of each instruction set of this processor against scalar code, bit for bit.
#include "kernels/simd/product.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "base/random.h"
#include "kernels/simd/int8.h"
#include "kernels/simd/processor.h"

namespace lockstep::simd {
namespace {

// Each runs with the processor's dot instructions, if it has any, and with their emulation.
class ProductTest : public testing::TestWithParam<std::tuple<int64_t, bool>> {
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(std::get<0>(GetParam()));
    if (std::get<1>(GetParam())) UsableDotInstructions() = {};
  }
  void TearDown() override {
    hwy::SetSupportedTargetsForTest(0);
    UsableDotInstructions() = usable_;
  }

  const DotInstructions usable_ = UsableDotInstructions();
};

INSTANTIATE_TEST_SUITE_P(Targets, ProductTest,
                         testing::Combine(testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                                          testing::Bool()),
                         [](const auto& test) {
                           return hwy::TargetName(std::get<0>(test.param)) +
                                  std::string(std::get<1>(test.param) ? "_emulated" : "");
                         });

// Small whole numbers, whose products add up exactly in any order. NaN fills the gaps between rows.
struct WholeMatrix {
  WholeMatrix(int64_t rows, int64_t columns, bool transposed, RandomKey key)
      : values((rows + 3) * (columns + 3), NAN),
        view(transposed ? OutMatrix{&values[1], rows, columns, 1, rows + 3}
                        : OutMatrix{&values[1], rows, columns, columns + 3}) {
    for (int64_t i = 0; i < rows * columns; ++i)
      *view.at(i / columns, i % columns) = key.With(i).Below(9) - 4;
  }

  std::vector<float> values;
  OutMatrix view;
};

void CheckProduct(Multiplier multiply, int64_t rows, int64_t depth, int64_t columns,
                  RandomKey key) {
  const WholeMatrix a(rows, depth, key.With("a").Below(2) == 0, key.With(1));
  const WholeMatrix b(depth, columns, key.With("b").Below(2) == 0, key.With(2));
  const WholeMatrix before(rows, columns, false, key.With(3));
  const WholeMatrix out(rows, columns, false, key.With(3));
  const int64_t kind = key.With("addend").Below(3);
  multiply(a.view.Read(), b.view.Read(),
           std::array{Addend(), Addend{before.view.data}, Addend::Of(out.view)}[kind], out.view);
  int64_t wrong = 0;
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < columns; ++column) {
      float sum = kind == 0 ? 0 : *before.view.at(kind == 1 ? 0 : row, column);
      const float* left = a.view.at(row, 0);
      const float* right = b.view.at(0, column);
      for (int64_t i = 0; i < depth; ++i)
        sum += left[i * a.view.column_stride] * right[i * b.view.row_stride];
      wrong += sum != *out.view.at(row, column);
    }
  }
  EXPECT_EQ(wrong, 0) << rows << " " << depth << " " << columns;
  EXPECT_EQ(std::ranges::count_if(out.values, [](float x) { return !std::isnan(x); }),
            rows * columns);
}

void CheckManyShapes(Multiplier multiply) {
  for (int trial = 0; trial < 600; ++trial) {
    const RandomKey key(trial);
    CheckProduct(multiply, 1 + key.With("rows").Below(14), 1 + key.With("depth").Below(120),
                 1 + key.With("columns").Below(70), key);
  }
  // Past each limit of a block.
  for (int trial = 0; trial < 8; ++trial) {
    CheckProduct(multiply, 9, 1100, 290, RandomKey(trial));
    CheckProduct(multiply, 601, 21, 35, RandomKey(trial));
    CheckProduct(multiply, 2, 9000, 16, RandomKey(trial));
  }
}

TEST_P(ProductTest, Multiply) { CheckManyShapes(Multiply); }

TEST_P(ProductTest, MultiplyInBf16) {
  CheckManyShapes(MultiplyInBf16);
  CheckProduct(MultiplyInBf16, 1160, 3, 520, RandomKey(1));
}

std::vector<float> Uniform(int64_t size, uint64_t seed) {
  std::vector<float> values(size);
  for (int64_t i = 0; i < size; ++i) values[i] = 2 * RandomKey(seed).With(i).Uniform() - 1;
  return values;
}

// This is the order of the sum that every processor with FMA must keep.
TEST_P(ProductTest, AddsRunsOfTermsInOrder) {
  if (!HasPortableBits()) GTEST_SKIP();
  constexpr int64_t kDepth = 1100;
  constexpr int64_t kRun = EvenPart(kDepth, 512, 4);
  for (const auto [rows, columns] : {std::array<int64_t, 2>{2, 70}, {60, 9}}) {
    const std::vector<float> a = Uniform(rows * kDepth, 1);
    const std::vector<float> b = Uniform(columns * kDepth, 2);
    std::vector<float> out = Uniform(rows * columns, 3);
    std::vector<float> expected = out;
    for (int64_t i = 0; i < rows * columns; ++i) {
      for (int64_t first = 0; first < kDepth; first += kRun) {
        float sum = 0;
        for (int64_t k = first; k < std::min(first + kRun, kDepth); ++k)
          sum = std::fma(a[i / columns * kDepth + k], b[i % columns * kDepth + k], sum);
        expected[i] += sum;
      }
    }
    const OutMatrix sums{out.data(), rows, columns, columns};
    Multiply({a.data(), rows, kDepth, kDepth}, {b.data(), kDepth, columns, 1, kDepth},
             Addend::Of(sums), sums);
    EXPECT_EQ(out, expected);
  }
}

TEST_P(ProductTest, Bf16RoundsHalfToEvenAndKeepsNan) {
  const std::array x{1 + 0x1p-8F, 1 + 0x3p-8F, -1 - 0x1.1p-8F, std::bit_cast<float>(0x7fffffff)};
  const float one = 1;
  std::array<float, 4> out{};
  MultiplyInBf16({x.data(), 4, 1, 1}, {&one, 1, 1, 1}, {}, {out.data(), 4, 1, 1});
  EXPECT_EQ((std::array{out[0], out[1], out[2]}), (std::array{1.F, 1 + 0x1p-6F, -1 - 0x1p-7F}));
  EXPECT_TRUE(std::isnan(out[3]));
}

std::vector<float> InInt8(const std::vector<float>& x, const std::vector<float>& weights,
                          int64_t depth, Addend addend = {}) {
  const int64_t rows = std::ssize(x) / depth;
  const int64_t outputs = std::ssize(weights) / depth;
  Int8Weight weight(outputs, std::vector<float>(depth, 1));
  weight.Set(0, {weights.data(), outputs, depth, depth});
  std::vector<float> out(rows * outputs);
  weight.Apply({x.data(), rows, depth, depth}, 0, addend, {out.data(), rows, outputs, outputs});
  return out;
}

// Each run has inputs from -100 to 155, and its largest sum of four weights is 126. All scales are
// then 1, so nothing is rounded.
TEST_P(ProductTest, Int8IsExactOnWholeNumbers) {
  for (int trial = 0; trial < 60; ++trial) {
    const RandomKey key(trial);
    const int64_t rows = 1 + key.With("rows").Below(9);
    const int64_t outputs = 1 + key.With("outputs").Below(80);
    const int64_t depth = 256 * key.With("runs").Below(3) + 8 + key.With("depth").Below(249);
    std::vector<float> x(rows * depth);
    std::vector<float> weights(outputs * depth);
    for (int64_t i = 0; i < std::ssize(x); ++i) {
      const int64_t place = i % depth % 256;
      x[i] = place == 0 ? 155 : place == 1 ? -100 : key.With(i).Below(256) - 100;
    }
    for (int64_t i = 0; i < std::ssize(weights); ++i) {
      const int64_t place = i % depth % 256;
      weights[i] = place == 0 ? -126 : place < 8 ? 0 : key.With("weight").With(i).Below(63) - 31;
    }
    const std::vector<float> bias(outputs, 7);
    std::vector<float> expected(rows * outputs, 7);
    for (int64_t i = 0; i < rows * outputs; ++i) {
      for (int64_t k = 0; k < depth; ++k)
        expected[i] += x[i / outputs * depth + k] * weights[i % outputs * depth + k];
    }
    EXPECT_EQ(InInt8(x, weights, depth, {bias.data()}), expected) << trial;
  }
}

TEST_P(ProductTest, Int8NeverOverflowsAndHidesNoNan) {
  constexpr int64_t kDepth = 256;
  const std::vector<float> ones(kDepth, 1);
  for (const float weight : {3.F, -3.F})
    EXPECT_NEAR(InInt8(ones, std::vector(kDepth, weight), kDepth)[0] / weight, kDepth, 5);
  EXPECT_EQ(InInt8(std::vector<float>(kDepth), ones, kDepth)[0], 0);
  for (const float flaw : {NAN, INFINITY}) {
    std::vector<float> flawed = ones;
    flawed[77] = flaw;
    EXPECT_TRUE(std::isnan(InInt8(flawed, ones, kDepth)[0]));
    EXPECT_TRUE(std::isnan(InInt8(ones, flawed, kDepth)[0]));
  }
}

}  // namespace
}  // namespace lockstep::simd
