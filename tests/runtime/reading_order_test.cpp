// A value's bits do not depend on what was read before it, or by which thread.
#include <array>
#include <future>
#include <latch>

#include "tests/support/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

SPILLWAY_SUITE(ReadingOrder, all_configurations());

enum class FirstRead { product, sample, either_thread };

/// `sum(P)`, `sum(S * P)` and `S * P`, of a pending product P.
template <Real T>
std::array<HostMatrix, 3> read_sampled_product(const Matrix<T>& S, const Matrix<T>& U,
                                               const Matrix<T>& V, FirstRead first) {
  const Matrix<T> P = matmul(U, V.t());
  std::array<HostMatrix, 3> results;
  const auto read_product = [&] { results[0] = download(sum(P)); };
  const auto read_sample = [&] {
    results[1] = download(sum(S * P));
    results[2] = download(S * P);
  };
  if (first == FirstRead::either_thread) {
    std::latch ready(2);
    auto other = std::async(std::launch::async, [&] {
      ready.arrive_and_wait();
      read_product();
    });
    ready.arrive_and_wait();
    read_sample();
    other.get();
    return results;
  }
  if (first == FirstRead::product) read_product();
  read_sample();
  if (first == FirstRead::sample) read_product();
  return results;
}

template <Real T>
void expect_bits_in_any_order(Runtime& runtime, FirstRead first, int repeats) {
  struct Shape {
    Index rows, inner, cols;
  };
  for (const auto& [rows, inner, cols] :
       {Shape{9, 40, 9}, Shape{90, 70, 90}, Shape{120, 4, 120}, Shape{700, 40, 3},
        Shape{3, 40, 700}, Shape{700, 40, 1}}) {
    SCOPED_TRACE(testing::Message()
                 << rows << " x " << inner << " x " << cols << ", " << sizeof(T) << " bytes");
    const HostMatrix s = random_sparse(rows, cols, Seed{1}, 0.2L);
    // Thirds use every digit, so another order of summation would show.
    const Matrix<T> U = (upload<T>(runtime, random_matrix(rows, inner, Seed{2})) / 3).eval();
    const Matrix<T> V = (upload<T>(runtime, random_matrix(cols, inner, Seed{3})) / 3).eval();
    const Matrix<T> S = upload_sparse<T>(runtime, s);
    const auto wanted = read_sampled_product(S, U, V, FirstRead::sample);
    EXPECT_TRUE(matches(wanted[2],
                        s * reference::matmul(download(U), reference::transpose(download(V))),
                        rounding_tolerance<T>(inner, inner)));
    for (int i = 0; i < repeats; ++i) {
      const auto got = read_sampled_product(S, U, V, first);
      EXPECT_TRUE(identical(got[0], wanted[0])) << "sum(P)";
      EXPECT_TRUE(identical(got[1], wanted[1])) << "sum(S * P)";
      EXPECT_TRUE(identical(got[2], wanted[2])) << "S * P";
    }
  }
}

TEST_P(ReadingOrder, ASampledProductIsTheSameAfterTheWholeOne) {
  expect_bits_in_any_order<float>(rt(), FirstRead::product, 1);
  expect_bits_in_any_order<double>(rt(), FirstRead::product, 1);
}

TEST_P(ReadingOrder, ASampledProductIsTheSameWhicheverThreadComesFirst) {
  SPILLWAY_REQUIRE_ONE_PROCESS();
  expect_bits_in_any_order<float>(rt(), FirstRead::either_thread, 3);
  expect_bits_in_any_order<double>(rt(), FirstRead::either_thread, 3);
}

}  // namespace
}  // namespace spillway::test
