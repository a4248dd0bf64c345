// Random cells are promised for every release and device. The numbers here must never change.
#include "kernels/types/random.hpp"

#include <array>
#include <cmath>
#include <numbers>
#include <spillway/nn.hpp>
#include <tuple>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::kernels {
namespace {

using Quad = std::array<Word, 4>;

Quad philox_words(const Quad& counter, Word key0, Word key1) {
  const RandomWords words =
      philox(key1 << 32U | key0, counter[1] << 32U | counter[0], counter[3] << 32U | counter[2]);
  return {words.low & 0xffffffff, words.low >> 32U, words.high & 0xffffffff, words.high >> 32U};
}

// The known-answer vectors that Random123 publishes for philox4x32 with 10 rounds.
TEST(Philox, GivesThePublishedAnswers) {
  constexpr Word ones = 0xffffffff;
  EXPECT_EQ(philox_words({0, 0, 0, 0}, 0, 0),
            (Quad{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(philox_words({ones, ones, ones, ones}, ones, ones),
            (Quad{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(philox_words({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}, 0xa4093822, 0x299f31d0),
            (Quad{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

struct Golden {
  Word seed;
  Int row, col;
  float uniform_float;
  double uniform, normal;
};

// From a separate implementation in Python. Its normal cells are within 5e-16, relatively, of
// Box-Muller worked to 50 digits.
constexpr std::array goldens{
    Golden{0, 0, 0, 0x1.c2d38ap-1F, 0x1.c2d38b1acc4fdp-1, 0x1.57611ab89bf5bp-1},
    Golden{1, 0, 1, 0x1.0a099p-2F, 0x1.0a0992d81c1c6p-2, -0x1.62fcbee6c4211p-3},
    Golden{1, 1, 0, 0x1.bf8b98p-1F, 0x1.bf8b997d58102p-1, 0x1.eaf0e8de7f2ccp-1},
    Golden{42, 99, 36, 0x1.7683d8p-1F, 0x1.7683d84071b17p-1, -0x1.9c31befbfc123p+0},
    Golden{0xffffffffffffffff, 57, 5, 0x1.55ba2cp-1F, 0x1.55ba2cf73c932p-1, 0x1.d05c4cc717243p-2},
    Golden{0x123456789abcdef0, 3, 17, 0x1.3d5b74p-1F, 0x1.3d5b7555b64a3p-1, -0x1.62ab988f29542p+0},
    Golden{7, 0x200000001, 0x10000000005, 0x1.eff04p-2F, 0x1.eff04128715a6p-2,
           0x1.06ac8532bf2e5p+0},
};

TEST(Philox, CellsKeepTheirValues) {
  for (const Golden& cell : goldens) {
    const auto seed = static_cast<Int>(cell.seed);
    EXPECT_EQ((draw<Operation::uniform, float>(seed, cell.row, cell.col)), cell.uniform_float);
    EXPECT_EQ((draw<Operation::uniform, double>(seed, cell.row, cell.col)), cell.uniform);
    EXPECT_EQ((draw<Operation::normal, double>(seed, cell.row, cell.col)), cell.normal);
  }
}

TEST(Philox, TheUnitIntervalIsHalfOpen) {
  EXPECT_EQ(unit_interval<float>(0), 0);
  EXPECT_EQ(unit_interval<float>(~Word{0}), std::nextafter(1.0F, 0.0F));
  EXPECT_EQ(unit_interval<double>(~Word{0}), std::nextafter(1.0, 0.0));
}

SPILLWAY_SUITE(GoldenCells, test::back_ends());

TEST_P(GoldenCells, AreWhatMatricesHold) {
  constexpr Index rows = 100;
  constexpr Index cols = 48;
  for (const Golden& cell : goldens) {
    const auto [seed, row, col, normal] = std::tie(cell.seed, cell.row, cell.col, cell.normal);
    if (row >= rows) continue;
    EXPECT_EQ(rt().random_normal<float>(rows, cols, seed).at(row, col), static_cast<float>(normal));
    EXPECT_EQ(rt().random_normal<double>(rows, cols, seed).at(row, col), normal);
  }
}

// From a separate implementation in Python of the streams that the manual describes.
TEST_P(GoldenCells, OfTheOtherStreams) {
  EXPECT_EQ(rt().random_uniform<double>(2, 2, 1).to_vector(),
            (std::vector{0x1.6d664532a71d0p-5, 0x1.c0e52486d8dc0p-3, 0x1.0557a608bbefep-2,
                         0x1.14d2c8d1bc774p-2}));
  EXPECT_EQ(rt().random_uniform<float>(2, 2, 1).at(1, 0), 0x1.0557a4p-2F);
  EXPECT_EQ(rt().random_integers(6, 1, 0, 1000, 1).to_vector(),
            (std::vector<Index>{374, 788, 558, 98, 473, 501}));
  EXPECT_EQ(rt().permutation(8, 1).to_vector(), (std::vector<Index>{5, 4, 2, 7, 6, 3, 0, 1}));
  EXPECT_EQ(spillway::nn::dropout(rt().full<float>(1, 12, 1), 0.5, 1).to_vector(),
            (std::vector<float>{2, 2, 2, 2, 2, 0, 2, 2, 2, 0, 0, 2}));
}

TEST_P(GoldenCells, KindsOfDrawWithOneSeedAreUnrelated) {
  constexpr Index count = 4096;
  const std::vector<Matrix<double>> draws{
      rt().random_uniform<double>(count, 1, 1),
      spillway::abs(rt().random_normal<double>(count, 1, 1)),
      rt().random_integers(count, 1, 0, 1000, 1).cast<double>(),
      argsort(rt().permutation(count, 1)).cast<double>(),
      spillway::nn::dropout(rt().full<double>(count, 1, 1), 0.5, 1)};
  const auto columns = hstack(draws);
  const auto scores = (columns - mean(columns, per_col)) / sqrt(var(columns, per_col));
  const auto correlations = matmul(scores.t(), scores) / count - rt().identity<double>(5);
  EXPECT_LT(max(spillway::abs(correlations)).item(), 4 / std::sqrt(count));
}

bool is_close(double got, long double wanted) {
  return std::abs(got - wanted) <= 3 * test::epsilon<double> * std::abs(wanted);
}

TEST(Series, LogIsAccurateOverItsWholeRange) {
  for (int exponent = 0; exponent >= -53; --exponent) {
    for (int i = 1; i <= 1000; ++i) {
      const double small = std::ldexp(i / 1000.0, exponent);
      for (const double x : {small, 1 - small / 2}) {
        ASSERT_TRUE(is_close(series_log(x), std::log(static_cast<long double>(x)))) << x;
      }
    }
  }
}

TEST(Series, SinIsAccurateOverItsWholeRange) {
  for (int i = -50'000; i <= 50'000; ++i) {
    const double x = std::numbers::pi * i / 100'000;
    ASSERT_TRUE(is_close(series_sin(x), std::sin(static_cast<long double>(x)))) << x;
  }
}

}  // namespace
}  // namespace spillway::kernels
