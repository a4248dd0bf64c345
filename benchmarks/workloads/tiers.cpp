#include "workloads/tiers.hpp"

#include <algorithm>
#include <cstddef>
#include <memory>
#include <stdexcept>

#include "clock.hpp"
#include "reference.hpp"
#include "threads.hpp"

namespace bench {
namespace {

template <sw::Real T>
void check_offloaded(sw::Runtime& rt, const sw::Matrix<T>& matrix) {
  const bool stayed = std::ranges::any_of(locate(matrix), [&](const sw::BlockLocation& block) {
    return block.rank == rt.rank() && !block.on_host && !block.on_disk && !block.on_lender;
  });
  if (max_over_ranks(rt, {stayed ? 1.0 : 0.0})[0] != 0) {
    throw std::runtime_error{"a block of the result has not left the devices"};
  }
}

// Exact in `float`, and never 0. The period is prime, so a misplaced block shows.
template <sw::Real T>
T cell_at(Index position) {
  return static_cast<T>(1 + position % 16'777'213);
}

template <sw::Real T>
struct Transfers {
  std::vector<T> source, copied, returned;
  std::vector<Stage> stages;
};

}  // namespace

template <sw::Real T>
Problem<T> spill_gemm(sw::Runtime& rt, Shape shape) {
  const auto A = rt.random_normal<T>(shape.rows, shape.cols, 1).eval();
  const auto B = rt.random_normal<T>(shape.cols, shape.cols, 2).eval();
  const auto reset = [=] {
    offload(A);
    offload(B);
  };
  const auto start = [=] {
    const auto C = matmul(A, B);
    offload(C);
    return Results<T>{C};
  };
  const auto error = [=, &rt](const Results<T>& got) {
    check_offloaded(rt, got[0]);
    return product_error(rt, got[0], A, B);
  };
  return {.start = start, .error = error, .terms = shape.cols, .reset = reset};
}

template <sw::Real T>
Problem<T> transfer(sw::Runtime& rt, Shape shape) {
  const auto host = std::make_shared<Transfers<T>>();
  host->source.resize(shape.rows * shape.cols);
  host->copied.resize(host->source.size());
  for_each_share({0, std::ssize(host->source)}, usable_threads(),
                 [&](int /*thread*/, sw::Range cells) {
                   for (Index i = cells.begin; i < cells.end; ++i) host->source[i] = cell_at<T>(i);
                 });
  const std::size_t size_bytes = host->source.size() * sizeof(T);
  const auto stage = [=](std::string_view name, double seconds) {
    return Stage{std::string{name}, seconds, Unit::bytes, static_cast<double>(size_bytes)};
  };

  // Freeing the last run's vector is no part of a transfer.
  const auto reset = [=] { host->returned = std::vector<T>{}; };
  const auto start = [=, &rt] {
    sw::Matrix<T> X;
    const auto upload = [&] {
      X = rt.from_host<T>(shape.rows, shape.cols, host->source);
      rt.wait();
    };
    host->stages = {stage("from_host", seconds_of(upload)),
                    stage("copy_to", seconds_of([&] { X.copy_to(host->copied); })),
                    stage("to_vector", seconds_of([&] { host->returned = X.to_vector(); }))};
    return Results<T>{X};
  };
  // Copies are exact, so any difference is a whole error. A round trip alone would miss a mistake
  // that the way back undoes.
  const auto error = [=](const Results<T>& got) {
    const Index row = shape.rows * 2 / 3;
    const Index col = shape.cols / 3;
    const T cell = got[0].at(row, col);  // Read first: every rank must, whatever its copies hold.
    const bool exact = cell == cell_at<T>(row * shape.cols + col) && host->copied == host->source &&
                       host->returned == host->source;
    return exact ? 0.0 : 1.0;
  };
  const auto stages = [=] { return host->stages; };
  return {.start = start, .error = error, .reset = reset, .stages = stages};
}

template Problem<float> spill_gemm<float>(sw::Runtime&, Shape);
template Problem<double> spill_gemm<double>(sw::Runtime&, Shape);
template Problem<float> transfer<float>(sw::Runtime&, Shape);
template Problem<double> transfer<double>(sw::Runtime&, Shape);

}  // namespace bench
