// The 16-bit reals, against their definition.
#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <spillway/array.hpp>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

template <class Half>
constexpr int fraction_bits = std::same_as<Half, float16> ? 10 : 7;

/// The bits of infinity.
template <class Half>
constexpr int end_of_numbers = 0x8000 - (1 << fraction_bits<Half>);

/// It goes on past the largest number as if there were no infinity.
template <class Half>
double defined_value(int bits) {
  constexpr int one = 1 << fraction_bits<Half>;
  const int exponent = std::max(bits / one, 1) - (end_of_numbers<Half> / one - 1) / 2;
  return std::ldexp(bits % one + (bits >= one ? one : 0), exponent - fraction_bits<Half>);
}

/// Every number and tie of the format, and the `double`s beside each tie, with their roundings.
template <class Half>
std::pair<std::vector<double>, std::vector<int>> rounding_cases() {
  std::pair<std::vector<double>, std::vector<int>> cases;
  const auto add = [&](double value, int bits) {
    cases.first.insert(cases.first.end(), {value, -value});
    cases.second.insert(cases.second.end(), {bits, bits | 0x8000});
  };
  for (int bits = 0; bits < end_of_numbers<Half>; ++bits) {
    const double tie = (defined_value<Half>(bits) + defined_value<Half>(bits + 1)) / 2;
    add(defined_value<Half>(bits), bits);
    add(std::nextafter(tie, 0), bits);
    add(tie, bits + bits % 2);
    add(std::nextafter(tie, HUGE_VAL), bits + 1);
  }
  for (const double huge : {1e39, 1e300, HUGE_VAL}) add(huge, end_of_numbers<Half>);
  add(1e-300, 0);
  return cases;
}

template <class Half>
void expect_rounding(Runtime& runtime) {
  const auto [values, wanted] = rounding_cases<Half>();
  const Array halves = from_host(runtime, {std::ssize(values)}, values).cast(dtype_of<Half>).eval();
  const auto on_devices = halves.to_vector<Half>();
  const auto widened = halves.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    ASSERT_EQ(Half(values[i]).bits, wanted[i]) << values[i];
    ASSERT_EQ(on_devices[i].bits, wanted[i]) << values[i];
    const int size = wanted[i] & 0x7fff;
    const double exact = std::copysign(
        size == end_of_numbers<Half> ? HUGE_VAL : defined_value<Half>(size), values[i]);
    ASSERT_EQ(std::bit_cast<std::uint64_t>(widened[i]), std::bit_cast<std::uint64_t>(exact));
    ASSERT_EQ(on_devices[i], exact);
  }
  // A NaN with few bits set must not become infinity.
  const std::vector nans{std::bit_cast<float>(0x7f800001U), std::bit_cast<float>(0xffffffffU)};
  for (const Half cell :
       from_host(runtime, {2}, nans).cast(dtype_of<Half>).template to_vector<Half>()) {
    EXPECT_TRUE(std::isnan(cell));
  }
}

template <class Half>
void expect_neighbours(Runtime& runtime) {
  const Array bits = arange(runtime, end_of_numbers<Half> + 1, DType::uint16);
  const auto patterns = bits.to_vector<std::uint16_t>();
  const Array all_sizes =
      from_bytes(runtime, bits.shape(), dtype_of<Half>, std::as_bytes(std::span(patterns)));
  const auto above = nextafter(all_sizes, HUGE_VAL).to_vector<Half>();
  const auto below = nextafter(all_sizes, -HUGE_VAL).to_vector<Half>();
  const auto inwards = nextafter(-all_sizes, 1).to_vector<Half>();
  for (int i = 0; i <= end_of_numbers<Half>; ++i) {
    ASSERT_EQ(above[i].bits, std::min(i + 1, end_of_numbers<Half>));
    ASSERT_EQ(below[i].bits, i == 0 ? 0x8001 : i - 1);
    ASSERT_EQ(inwards[i].bits, i == 0 ? 1 : 0x8000 + i - 1);
  }
}

SPILLWAY_SUITE(Halves, default_block_configurations());

TEST_P(Halves, EveryNumberAndTieRoundsOnceToTheNearestEven) {
  expect_rounding<float16>(rt());
  expect_rounding<bfloat16>(rt());
}

TEST_P(Halves, EveryNumberFindsItsNeighbours) {
  expect_neighbours<float16>(rt());
  expect_neighbours<bfloat16>(rt());
}

TEST(HalfLimits, AreThoseOfTheFormats) {
  const DTypeInfo half = info_of(DType::float16);
  EXPECT_EQ(std::get<double>(half.highest.value), 65504);
  EXPECT_EQ(half.epsilon, 0x1p-10);
  EXPECT_EQ(half.smallest_normal, 0x1p-14);
  const DTypeInfo brain = info_of(DType::bfloat16);
  EXPECT_EQ(std::get<double>(brain.lowest.value), -0x1.fep127);
  EXPECT_EQ(brain.epsilon, 0x1p-7);
  EXPECT_EQ(brain.smallest_normal, 0x1p-126);
}

}  // namespace
}  // namespace spillway::test
