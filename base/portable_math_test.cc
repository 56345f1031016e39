#include "base/portable_math.h"

#include <gtest/gtest.h>

#include <cmath>

#include "base/random.h"

namespace lockstep::portable {
namespace {

// The C library's functions in extended precision are the reference.
TEST(PortableMath, IsWithinAFewUnitsOfTheLastPlace) {
  for (int trial = 0; trial < 20000; ++trial) {
    const double share = 2 * RandomKey(trial).Uniform() - 1;
    const double x = std::ldexp(share, trial % 19 - 9);
    EXPECT_NEAR(Exp(x) / expl(x), 1, 5e-16) << x;
    const double positive = std::ldexp(std::abs(share), trial % 400 * (trial % 3 - 1));
    EXPECT_NEAR(Log(positive) / logl(positive), 1, 7e-16) << positive;
    const double angle = std::ldexp(share, trial % 21);
    EXPECT_NEAR(Sin(angle), sinl(angle), 3e-16) << angle;
    EXPECT_NEAR(Cos(angle), cosl(angle), 3e-16) << angle;
    EXPECT_NEAR(Pow(10000, share) / powl(10000, share), 1, 4e-15) << share;
    EXPECT_NEAR(Pow(0.999, trial) / powl(0.999, trial), 1, 2e-16 * trial) << trial;
  }
}

TEST(PortableMath, KnowsTheEndsOfItsRanges) {
  EXPECT_EQ(Exp(0), 1);
  EXPECT_EQ(Exp(-INFINITY), 0);
  EXPECT_EQ(Exp(1000), INFINITY);
  EXPECT_EQ(Log(1), 0);
  EXPECT_EQ(Log(0), -INFINITY);
  EXPECT_EQ(Log(INFINITY), INFINITY);
  EXPECT_EQ(Pow(0, 0), 1);
  EXPECT_EQ(Pow(0, 0.85), 0);
  EXPECT_EQ(Pow(-7, 3), -343);
  EXPECT_EQ(Pow(4, -2), 0.0625);
  for (const double undefined : {Exp(NAN), Log(NAN), Log(-1), Sin(INFINITY), Pow(2, NAN)})
    EXPECT_TRUE(std::isnan(undefined));
}

}  // namespace
}  // namespace lockstep::portable
