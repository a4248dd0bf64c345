// Random programs on arrays match a serial reference, and keep their bits wherever they run.
#include "tests/nd/random_arrays.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <set>

#include "tests/support/environment.hpp"
#include "tests/support/failure.hpp"
#include "tests/support/pressure.hpp"
#include "tests/support/random_program.hpp"

namespace spillway::test::arrays {
namespace {

/// `SPILLWAY_TEST_FIRST_SEED` skips to a program that has failed.
void for_each_program(std::uint64_t usual_count, const std::function<void(const Program&)>& test) {
  const std::uint64_t first = std::stoull(variable("SPILLWAY_TEST_FIRST_SEED").value_or("0"));
  for (std::uint64_t i = 0; i < seed_count(usual_count) && !testing::Test::HasFailure(); ++i) {
    const Program program = draw_program(Seed{first + i});
    SCOPED_TRACE(program.listing());
    EXPECT_NO_THROW(test(program));
  }
}

void expect_same_bits(const Reads& got, const Reads& wanted) {
  for (const auto& [id, read] : wanted) EXPECT_TRUE(got.at(id) == read) << "v" << id << " differs";
}

/// Other kernels may add in another order, and give another NaN.
void expect_same_cells_but_for_totals(const Program& program, const Reads& got,
                                      const Reads& wanted) {
  const std::set<std::string> totals{
      "sum",       "prod",   "mean",      "var",    "stddev", "cumsum",  "cumprod", "softmax",
      "logsumexp", "matmul", "tensordot", "vecdot", "nansum", "nanmean", "nanvar",  "nanstddev"};
  for (const Step& step : program.steps) {
    for (const Id id : step.results) {
      if (totals.contains(step.name) || !wanted.contains(id)) continue;
      EXPECT_TRUE(std::ranges::equal(got.at(id).cells(), wanted.at(id).cells(), host::is_same))
          << "v" << id << " differs";
    }
  }
}

TEST(ArrayTypes, PromoteAndReachAsInTheReference) {
  for (const host::TypeFacts& one : host::all_types()) {
    const DTypeInfo info = info_of(one.type);
    const bool is_real = host::is_real(one.type);
    EXPECT_EQ(info.name, one.name);
    EXPECT_EQ(info.kind, one.kind) << one.name;
    EXPECT_EQ(info.size_bytes * 8, one.bits) << one.name;
    EXPECT_EQ(HostArray(info.lowest).cells[0], host::lowest(one.type)) << one.name;
    EXPECT_EQ(HostArray(info.highest).cells[0], host::highest(one.type)) << one.name;
    EXPECT_EQ(info.epsilon, is_real ? host::epsilon(one.type) : 0) << one.name;
    EXPECT_EQ(info.smallest_normal, is_real ? host::smallest_normal(one.type) : 0) << one.name;
    for (const host::TypeFacts& other : host::all_types()) {
      const DType both = host::promoted(one.type, other.type);
      EXPECT_EQ(result_type(one.type, other.type), both) << one.name << " and " << other.name;
      EXPECT_EQ(can_cast(one.type, other.type), both == other.type);
    }
  }
}

TEST(RandomArraySteps, HaveEveryTypeAndRankAndSomeEmptyArraysAndErrors) {
  std::set<DType> types;
  std::set<int> ranks;
  std::set<std::string> refused_assignments;
  int values = 0;
  int empty = 0;
  int open = 0;
  for (std::uint64_t seed = 0; seed < seeds_for_every_kind; ++seed) {
    const Program program = draw_program(Seed{seed});
    for (const Step& step : program.steps) {
      if (step.assigns) refused_assignments.insert(step.refusal);
      for (const Id id : step.results) {
        const HostArray& value = program.values[id].wanted;
        types.insert(value.type);
        ranks.insert(value.ndim());
        ++values;
        empty += value.size() == 0 ? 1 : 0;
        open += value.is_exact() ? 0 : 1;
      }
    }
  }
  EXPECT_EQ(types.size(), host::all_types().size());
  EXPECT_EQ(ranks.size(), Array::most_axes + 1);
  EXPECT_THAT(refused_assignments, testing::IsSupersetOf({"ShapeError", "ArgumentError"}));
  EXPECT_THAT(100 * empty / values, testing::AllOf(testing::Ge(3), testing::Le(25)));
  EXPECT_LT(100 * open / values, 10);
}

SPILLWAY_SUITE(RandomArrays, all_configurations());

TEST_P(RandomArrays, MatchTheReference) {
  for_each_program(on_gpu() ? 2 : 3 * seeds_for_every_kind, [&](const Program& program) {
    // This goes first, since it finds the step at fault.
    ASSERT_TRUE(program.check(program.run(rt(), /*reads_every_step=*/true)));
    ASSERT_TRUE(program.check(program.run(rt())));
  });
}

TEST_P(RandomArrays, OperandsThatDoNotBroadcastAreNamedWithTheirFunction) {
  const auto expect_named = [](const std::string& name, const std::function<Array()>& call) {
    EXPECT_THAT(failure_of<ShapeError>(call),
                testing::AllOf(testing::StartsWith(name + ":"), testing::HasSubstr("(2, 3)"),
                               testing::HasSubstr("(4,)")));
  };
  for (const DType type : {DType::int8, DType::uint64}) {
    const Array a = zeros(rt(), {2, 3}, type);
    const Array b = zeros(rt(), {4}, DType::int8);
    for (const host::BinaryFunction& function : host::binary_functions()) {
      // Functions of bits refuse these types first.
      if (!refusal_of([&] { std::ignore = function.library(a, b[0]); }).empty()) continue;
      expect_named(function.name, [&] { return function.library(a, b); });
    }
    expect_named("clip", [&] { return clip(a, b, 1); });
    expect_named("diff", [&] { return diff(a, 1, {.append = b}); });
  }
}

SPILLWAY_PRESSURE_SUITE(ArraysAnywhere);

TEST_P(ArraysAnywhere, RandomProgramsKeepTheirBits) {
  std::uint64_t evictions = 0;
  for_each_program(on_gpu() ? 2 : seeds_for_every_kind, [&](const Program& program) {
    const std::uint64_t seed = program.seed.value;
    const Bytes block_size = seed % 2 == 0 ? tiny_block_size : Bytes(512);
    Options roomy = options_for({.device = 1U << 16U, .host = 1024, .block_size = block_size});
    start(roomy);
    const Reads wanted = program.run(rt());
    ASSERT_TRUE(program.check(wanted));

    roomy.split = 2 + static_cast<int>(seed % 7);
    start(roomy);
    expect_same_bits(program.run(rt()), wanted);

    start({.device = (24 + seed % 23) * tiny_block_size.count / block_size.count,
           .host = seed / 2 % 2 * 40,
           .disk = 1U << 16U,
           .split = 1 + static_cast<int>(seed % 3),
           .eviction = all_policies.at(seed % all_policies.size()),
           .block_size = block_size});
    {
      // This fills the devices, so that even a small program has to make room.
      const Counting ballast = upload_counting(rt(), {1536 * rt().device_count() * job_size(), 16});
      expect_same_bits(program.run(rt()), wanted);
      EXPECT_TRUE(ballast.adds_up());
    }
    evictions += settled_stats().evictions;

    roomy.fusion = false;
    start(roomy);
    const Reads unfused = program.run(rt());
    ASSERT_TRUE(program.check(unfused));
    expect_same_cells_but_for_totals(program, unfused, wanted);
  });
  EXPECT_GT(evictions, 0U);
}

}  // namespace
}  // namespace spillway::test::arrays
