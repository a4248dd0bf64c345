// Any difference between the ranks' calls is an error, and never a mixed result.
#include <functional>
#include <map>
#include <optional>
#include <spillway/nn.hpp>
#include <string>

#include "tests/ranks/fixture.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

using Doubles = Matrix<double>;

/// Makes one call if `other` is false and another if it is true. Their results have one shape.
using CallPair = std::function<Doubles(bool other)>;
using CallPairs = std::map<std::string, CallPair>;

class DifferingCalls : public RanksTest {
 protected:
  static constexpr Index side = 36;

  void expect_remote_errors(const CallPairs& pairs) {
    for (const auto& [name, call] : pairs) {
      SCOPED_TRACE(name);
      renew();
      // Either call is fine if all ranks make it, and leaves its schedule in the cache.
      for (const bool other : {false, true}) EXPECT_NO_THROW((void)call(other).to_vector());
      expect_remote_error(call);
      if (on_gpu()) continue;  // NCCL is slow to start
      renew();
      expect_remote_error(call);
    }
  }

  Runtime& runtime() { return *parted_; }

  Doubles x, y, definite, links, doubled;
  Matrix<Index> labels, other_labels;

 private:
  /// A runtime whose ranks have parted is of no further use.
  void renew() {
    parted_.emplace(options());
    const auto dense = [&](std::uint64_t seed) {
      return test::upload<double>(*parted_, random_matrix(side, side, Seed{seed}));
    };
    const auto places = [&](std::uint64_t seed) {
      return test::upload<Index>(*parted_, random_integers(side, 1, Seed{seed}, 0, side - 1));
    };
    x = dense(1);
    y = dense(2);
    definite = (x + side * parted_->identity<double>(side)).eval();
    links = upload_sparse(*parted_, random_sparse(side, side, Seed{3}, 0.5L));
    doubled = (links * 2).eval();
    labels = places(4);
    other_labels = places(5);
  }

  static void expect_remote_error(const CallPair& call) {
    EXPECT_THROW((void)call(job_rank() == last_rank()).to_vector(), RemoteError);
  }

  std::optional<Runtime> parted_;
};

INSTANTIATE_TEST_SUITE_P(Ranks, DifferingCalls, testing::ValuesIn(back_ends()),
                         testing::PrintToStringParamName());

/// Expands to a `CallPair` in which the expression sees `other`.
#define SPILLWAY_CALLS(...) {#__VA_ARGS__, [&](bool other) -> Doubles { return __VA_ARGS__; }}

TEST_P(DifferingCalls, CellwiseWorkAndReductions) {
  expect_remote_errors({
      SPILLWAY_CALLS(other ? sin(x) : cos(x)),
      SPILLWAY_CALLS(other ? x - y : y - x),
      SPILLWAY_CALLS(x + (other ? 2 : 3)),
      SPILLWAY_CALLS(x * (other ? 0.0 : -0.0)),
      SPILLWAY_CALLS(abs(other ? x : y)),
      SPILLWAY_CALLS(other ? x : y),
      SPILLWAY_CALLS(x + (other ? y : y.t())),
      SPILLWAY_CALLS(x + sum(y, other ? per_row : per_col)),
      SPILLWAY_CALLS(var(x, per_col, other ? 1 : 0)),
      SPILLWAY_CALLS(norm(x, per_col, other ? 1 : 2)),
      SPILLWAY_CALLS((other ? argmin(x) : argmax(x)).cast<double>()),
      SPILLWAY_CALLS(runtime().full<double>(1, 1, x.at(other ? 1 : 2, 0))),
  });
}

TEST_P(DifferingCalls, Generators) {
  expect_remote_errors({
      SPILLWAY_CALLS(runtime().full<double>(side, side, other ? 1 : 2)),
      SPILLWAY_CALLS(runtime().random_normal<double>(side, side, other ? 1 : 2)),
      SPILLWAY_CALLS(other ? runtime().random_normal<double>(side, side, 1)
                           : runtime().random_uniform<double>(side, side, 1)),
      SPILLWAY_CALLS(runtime().random_integers(side, side, 0, other ? 5 : 6, 1).cast<double>()),
      SPILLWAY_CALLS(runtime().permutation(side, other ? 1 : 2).cast<double>()),
  });
}

TEST_P(DifferingCalls, Structure) {
  const auto with_row = [&](Doubles target, Index row) {
    target.set({row, row + 1}, all, y.slice({0, 1}));
    return target;
  };
  expect_remote_errors({
      SPILLWAY_CALLS(x.slice(other ? Range{1, 31} : Range{2, 32})),
      SPILLWAY_CALLS(x.slice(all, other ? Range{0, 16} : Range{16, 32}) + 1),
      SPILLWAY_CALLS(with_row(x, other ? 1 : 2)),
      SPILLWAY_CALLS(with_row(links, other ? 1 : 2)),
      SPILLWAY_CALLS(other ? hstack({x, y}) : hstack({y, x})),
      SPILLWAY_CALLS(reshape(other ? x : y, side / 2, side * 2)),
      SPILLWAY_CALLS(other ? take_rows(x, labels) : take_cols(x, labels)),
      SPILLWAY_CALLS(take_rows(x, other ? labels : other_labels)),
      SPILLWAY_CALLS(filter_rows(other ? x : y, labels)),
      SPILLWAY_CALLS(sum_by_group(x, other ? labels : other_labels, side)),
  });
}

TEST_P(DifferingCalls, ScansAndSorts) {
  expect_remote_errors({
      SPILLWAY_CALLS(other ? cummin(x, per_col) : cummax(x, per_col)),
      SPILLWAY_CALLS(other ? cumsum(x, per_row) : cumprod(x, per_row)),
      SPILLWAY_CALLS(cumsum(x, other ? per_row : per_col)),
      SPILLWAY_CALLS(cumsum(other ? x : y, Axis::whole)),
      SPILLWAY_CALLS((other ? sort(labels) : argsort(labels)).cast<double>()),
      SPILLWAY_CALLS(sort(x, other ? per_row : per_col)),
      SPILLWAY_CALLS(quantile(x, other ? 0.5 : 0.501)),
  });
}

TEST_P(DifferingCalls, LinearAlgebra) {
  expect_remote_errors({
      SPILLWAY_CALLS(other ? matmul(x, y) : matmul(y, x)),
      SPILLWAY_CALLS(solve(definite, y, {.tolerance = other ? 1e-9 : 1e-10})),
      SPILLWAY_CALLS(cholesky(definite, {.tolerance = other ? 1e-9 : 1e-10})),
      SPILLWAY_CALLS(lstsq(definite, y, {.tolerance = other ? 1e-9 : 1e-10})),
      SPILLWAY_CALLS(solve_triangular(definite, y, other ? Triangle::lower : Triangle::upper)),
      SPILLWAY_CALLS(other ? qr(x).q : qr(x).r),
      SPILLWAY_CALLS(other ? svd(x).u : svd(x).vt),
      SPILLWAY_CALLS(eigh(other ? x : y).values),
  });
}

TEST_P(DifferingCalls, SparseWork) {
  expect_remote_errors({
      SPILLWAY_CALLS(other ? sin(links) : tanh(links)),
      SPILLWAY_CALLS(links * (other ? 3 : 4)),
      SPILLWAY_CALLS(abs(other ? links : doubled)),
      SPILLWAY_CALLS(other ? links + doubled : links - doubled),
      SPILLWAY_CALLS(links * (other ? x : y)),
      SPILLWAY_CALLS(other ? min(links, per_row) : max(links, per_row)),
      SPILLWAY_CALLS(matmul(other ? links : doubled, x)),
      SPILLWAY_CALLS(other ? matmul(links, doubled) : matmul(doubled, links)),
      SPILLWAY_CALLS(links.slice(other ? Range{1, 31} : Range{2, 32})),
      SPILLWAY_CALLS((other ? x : y).to_sparse()),
      SPILLWAY_CALLS(one_hot<double>(other ? labels : other_labels, side)),
  });
}

TEST_P(DifferingCalls, Layers) {
  const nn::Pool2d square{.input = {1, 6, 6}, .window = 2};
  const nn::Pool2d oblong{.input = {1, 2, 18}, .window = 2};
  const auto convolve = [&](nn::Size2d window) {
    return nn::conv2d(x, y.slice({0, 2}, {0, 6}),
                      {.input = {1, 6, 6}, .filters = 2, .window = window});
  };
  const auto normalise = [&](double epsilon) {
    return nn::batch_norm(x, y.slice({0, 1}, {0, 4}), y.slice({1, 2}, {0, 4}), epsilon).output;
  };
  const auto recur = [&](const Doubles& input) {
    const nn::LstmWeights<double> weights{y.slice({0, 8}, {0, 6}), y.slice({0, 8}, {6, 8}),
                                          y.slice({8, 9}, {0, 8})};
    return nn::lstm(input, weights, {.steps = 6, .inputs = 6, .hidden = 2}).output;
  };
  expect_remote_errors({
      SPILLWAY_CALLS(other ? nn::max_pool2d(x, square) : nn::average_pool2d(x, square)),
      SPILLWAY_CALLS(nn::max_pool2d(x, other ? square : oblong)),
      SPILLWAY_CALLS(other ? convolve({2, 3}) : convolve({3, 2})),
      SPILLWAY_CALLS(nn::dropout(x, 0.5, other ? 1 : 2)),
      SPILLWAY_CALLS(nn::dropout(x, other ? 0.5 : 0.25, 1)),
      SPILLWAY_CALLS(normalise(other ? 1e-3 : 1e-4)),
      SPILLWAY_CALLS(recur(other ? x : y)),
      SPILLWAY_CALLS(nn::softmax_cross_entropy(x, other ? labels : other_labels)),
  });
}

TEST_P(DifferingCalls, Collectors) {
  const auto collected = [&](Index row, const Doubles& added) {
    Collector collector(x);
    collector.set({row, row + 1}, all, y.slice({0, 1}));
    collector.add(added);
    return collector.result();
  };
  expect_remote_errors({
      SPILLWAY_CALLS(collected(other ? 1 : 2, y)),
      SPILLWAY_CALLS(collected(1, other ? x : y)),
  });
}

#undef SPILLWAY_CALLS

}  // namespace
}  // namespace spillway::test
