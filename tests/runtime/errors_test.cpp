// Mistakes are refused at the call, before any work starts, so one back end is enough.
#include <cstdint>
#include <functional>
#include <limits>
#include <string>
#include <type_traits>
#include <vector>

#include "tests/support/fixture.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

// The message of the `E` that `call` throws; empty if it throws nothing.
template <class E>
std::string message_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const E& error) {
    return error.what();
  }
  return {};
}

#define MESSAGE_OF(type, ...) message_of<type>([&] { (void)(__VA_ARGS__); })
#define EXPECT_REFUSED(type, ...) \
  EXPECT_FALSE(MESSAGE_OF(type, __VA_ARGS__).empty()) << "no " #type " from " #__VA_ARGS__

class Mistakes : public RuntimeFixture {
 protected:
  [[nodiscard]] Options options() const override { return back_ends().front().options; }
  Doubles zeros(Index rows, Index cols) { return rt().zeros<double>(rows, cols); }
};

TEST_F(Mistakes, NegativeExtents) {
  EXPECT_REFUSED(ShapeError, zeros(-1, 3));
  EXPECT_REFUSED(ShapeError, zeros(0, -1));
  EXPECT_REFUSED(ShapeError, rt().identity<float>(-1));
  EXPECT_REFUSED(ShapeError, rt().arange<Index>(-1));
  EXPECT_REFUSED(ShapeError, rt().random_normal<double>(3, -1, 0));
  EXPECT_REFUSED(ShapeError, rt().from_host<double>(-2, -3, std::vector<double>(6)));
}

TEST_F(Mistakes, ExtentsThatOverflow) {
  constexpr Index huge = Index{1} << 32U;
  EXPECT_REFUSED(ShapeError, zeros(huge, huge));
  EXPECT_REFUSED(ShapeError, zeros(highest_index, 2));
  EXPECT_REFUSED(ShapeError, rt().identity<double>(huge));
  EXPECT_REFUSED(ShapeError, rt().from_host<double>(huge, huge, {}));
  EXPECT_REFUSED(ShapeError, zeros(huge, 1) + zeros(1, huge));
  EXPECT_REFUSED(ShapeError, matmul(zeros(huge, 1), zeros(1, huge)));
  EXPECT_REFUSED(ShapeError, diag(zeros(huge, 1)));
  EXPECT_REFUSED(ShapeError, vstack({zeros(highest_index, 0), zeros(highest_index, 0)}));
}

TEST_F(Mistakes, HostCellsThatDoNotFillTheMatrix) {
  EXPECT_REFUSED(ShapeError, rt().from_host<double>(2, 3, std::vector<double>(5)));
  EXPECT_REFUSED(ShapeError, rt().from_host<double>(2, 3, std::vector<double>(7)));
  EXPECT_REFUSED(ShapeError, rt().from_rows<double>({{1, 2}, {3}, {4, 5, 6}}));
}

TEST_F(Mistakes, ExtentsThatDoNotBroadcast) {
  EXPECT_REFUSED(ShapeError, zeros(4, 3) + zeros(3, 4));
  EXPECT_REFUSED(ShapeError, zeros(4, 3) * zeros(2, 3));
  EXPECT_REFUSED(ShapeError, zeros(4, 3) < zeros(3, 1));
  EXPECT_REFUSED(ShapeError, zeros(0, 3) - zeros(4, 3));
  EXPECT_REFUSED(ShapeError, where(zeros(4, 1), zeros(1, 3), zeros(1, 2)));
  EXPECT_REFUSED(ShapeError, where(zeros(5, 3), zeros(4, 3), 0));
}

TEST_F(Mistakes, RangesAndPositionsOutOfBounds) {
  const Doubles x = zeros(4, 3);
  EXPECT_REFUSED(ShapeError, x.slice({0, 5}));
  EXPECT_REFUSED(ShapeError, x.slice({-1, 2}));
  EXPECT_REFUSED(ShapeError, x.slice({3, 2}));
  EXPECT_REFUSED(ShapeError, x.slice({5, all.end}));
  EXPECT_REFUSED(ShapeError, x.slice(all, {0, 4}));
  EXPECT_REFUSED(ShapeError, x.t().slice({0, 4}));
  EXPECT_REFUSED(ShapeError, x.at(4, 0));
  EXPECT_REFUSED(ShapeError, x.at(0, 3));
  EXPECT_REFUSED(ShapeError, x.at(-1, 0));
  EXPECT_REFUSED(ShapeError, x.at(0, highest_index));
  EXPECT_REFUSED(ShapeError, x.item());
  EXPECT_REFUSED(ShapeError, zeros(0, 1).item());
}

TEST_F(Mistakes, ARefusedUpdateChangesNothing) {
  Doubles x = upload(numbered(4, 3));
  EXPECT_REFUSED(ShapeError, x.set({3, 5}, all, zeros(2, 3)));
  EXPECT_REFUSED(ShapeError, x.set({0, 2}, all, zeros(3, 3)));
  EXPECT_REFUSED(ShapeError, x.set({0, 1}, all, zeros(2, 3)));
  EXPECT_REFUSED(ArgumentError, x.set(all, all, Doubles()));
  EXPECT_REFUSED(ShapeError, x += zeros(3, 4));
  EXPECT_TRUE(identical(x, numbered(4, 3)));
}

TEST_F(Mistakes, PartsThatDoNotStack) {
  EXPECT_REFUSED(ShapeError, hstack({zeros(4, 3), zeros(1, 3)}));
  EXPECT_REFUSED(ShapeError, vstack({zeros(4, 3), zeros(0, 2)}));
  EXPECT_REFUSED(ArgumentError, hstack(std::vector<Doubles>()));
  EXPECT_REFUSED(ArgumentError, vstack(std::vector<Doubles>()));
}

TEST_F(Mistakes, ProductsAndSystemsOfTheWrongShape) {
  const std::string message = MESSAGE_OF(ShapeError, matmul(zeros(4, 37), zeros(59, 4)));
  for (const char* part : {"matmul", "37", "59"}) {
    EXPECT_NE(message.find(part), std::string::npos) << message;
  }
  EXPECT_REFUSED(ShapeError, matmul(zeros(4, 3), zeros(1, 1)));
  EXPECT_REFUSED(ShapeError, solve(zeros(4, 3), zeros(4, 1)));
  EXPECT_REFUSED(ShapeError, solve(zeros(4, 4), zeros(3, 1)));
}

TEST_F(Mistakes, ReductionsWithoutAnAnswer) {
  EXPECT_REFUSED(ShapeError, min(zeros(0, 3)));
  EXPECT_REFUSED(ShapeError, max(zeros(0, 3), per_col));
  EXPECT_REFUSED(ShapeError, argmin(zeros(3, 0), per_row));
  EXPECT_REFUSED(ShapeError, argmax(zeros(0, 0)));
  EXPECT_REFUSED(ArgumentError, var(zeros(4, 3), per_col, -1));
}

TEST_F(Mistakes, ANumberTooLargeForIndex) {
  EXPECT_REFUSED(ArgumentError,
                 rt().zeros<Index>(1, 1) + std::numeric_limits<std::uint64_t>::max());
}

TEST_F(Mistakes, UsingAMatrixThatHoldsNothing) {
  Doubles nothing;
  EXPECT_EQ(nothing.rows(), 0);
  EXPECT_EQ(nothing.cols(), 0);
  EXPECT_REFUSED(ArgumentError, nothing.t());
  EXPECT_REFUSED(ArgumentError, nothing.slice(all));
  EXPECT_REFUSED(ArgumentError, nothing.set(all, all, zeros(1, 1)));
  EXPECT_REFUSED(ArgumentError, nothing.cast<float>());
  EXPECT_REFUSED(ArgumentError, nothing.eval());
  EXPECT_REFUSED(ArgumentError, nothing.item());
  EXPECT_REFUSED(ArgumentError, nothing.at(0, 0));
  EXPECT_REFUSED(ArgumentError, nothing.nnz());
  EXPECT_REFUSED(ArgumentError, nothing.to_vector());
  EXPECT_REFUSED(ArgumentError, to_string(nothing));
  EXPECT_REFUSED(ArgumentError, exp(nothing));
  EXPECT_REFUSED(ArgumentError, nothing + 1);
  EXPECT_REFUSED(ArgumentError, zeros(1, 1) + nothing);
  EXPECT_REFUSED(ArgumentError, where(nothing, 1.0, 2.0));
  EXPECT_REFUSED(ArgumentError, sum(nothing));
  EXPECT_REFUSED(ArgumentError, diag(nothing));
  EXPECT_REFUSED(ArgumentError, hstack({zeros(0, 0), nothing}));
  EXPECT_REFUSED(ArgumentError, matmul(nothing, zeros(0, 0)));
  EXPECT_REFUSED(ArgumentError, solve(zeros(0, 0), nothing));
}

TEST_F(Mistakes, MixingRuntimes) {
  Runtime other(options());
  Doubles ours = rt().identity<double>(3);
  const Doubles theirs = other.identity<double>(3);
  EXPECT_REFUSED(ArgumentError, ours + theirs);
  EXPECT_REFUSED(ArgumentError, where(theirs, ours, 0));
  EXPECT_REFUSED(ArgumentError, ours.set(all, all, theirs));
  EXPECT_REFUSED(ArgumentError, vstack({ours, theirs}));
  EXPECT_REFUSED(ArgumentError, matmul(ours, theirs));
  EXPECT_REFUSED(ArgumentError, solve(ours, theirs));
  EXPECT_REFUSED(ArgumentError, eval(ours, theirs));
}

TEST_F(Mistakes, LoopsThatMakeNoSense) {
  const auto body = [](Index i) {
    ADD_FAILURE() << "index " << i << " ran";
    return i;
  };
  EXPECT_REFUSED(ArgumentError, rt().parfor(5, 4, body));
  EXPECT_REFUSED(ArgumentError, rt().parfor_map(5, 4, body));
  for (const int bad : {0, -1}) {
    EXPECT_REFUSED(ArgumentError, rt().parfor(0, 4, body, {.workers = bad}));
    EXPECT_REFUSED(ArgumentError, rt().parfor(0, 4, body, {.task_size = bad}));
  }
}

// Some mistakes do not compile.
template <class A, class B>
concept Adds = requires(A a, B b) { a + b; };
template <class A, class B>
concept Divides = requires(A a, B b) { a / b; };

static_assert(Adds<Matrix<float>, double> && Adds<int, Matrix<Index>> && Divides<Doubles, int>);
static_assert(!Adds<Matrix<float>, Doubles> && !Adds<Matrix<Index>, double>);
static_assert(!Divides<Matrix<Index>, Matrix<Index>>);
static_assert(!std::is_assignable_v<Doubles, Doubles>, "assigning to a slice would be lost");

}  // namespace
}  // namespace spillway::test
