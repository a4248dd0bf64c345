#include "workloads/tiers.hpp"

#include <chrono>
#include <memory>
#include <stdexcept>

#include "reference.hpp"

namespace bench {
namespace {

template <sw::Real T>
void check_offloaded(const sw::Matrix<T>& matrix) {
  for (const sw::BlockLocation& block : locate(matrix)) {
    if (!block.on_host && !block.on_disk) {
      throw std::runtime_error{"a block of the result has not left the devices"};
    }
  }
}

template <class Work>
Stage time_stage(std::string_view name, const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return {name, std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count()};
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
  const auto error = [=](const Results<T>& got) {
    check_offloaded(got[0]);
    const Vector probe = random_probe(shape.cols);
    return relative_error(times(got[0], probe), times(A, times(B, probe)), root(shape.cols));
  };
  return {.start = start, .error = error, .terms = shape.cols, .reset = reset};
}

template <sw::Real T>
Problem<T> transfer(sw::Runtime& rt, Shape shape) {
  const auto host = std::make_shared<Transfers<T>>();
  host->source.resize(shape.rows * shape.cols);
  host->copied.resize(host->source.size());
  for_each_panel(shape, [&](sw::Range rows) {
    for (Index i = rows.begin * shape.cols; i < rows.end * shape.cols; ++i) {
      host->source[i] = cell_at<T>(i);
    }
  });

  // Freeing the last run's vector is no part of a transfer.
  const auto reset = [=] { host->returned = std::vector<T>{}; };
  const auto start = [=, &rt] {
    sw::Matrix<T> X;
    const auto upload = [&] {
      X = rt.from_host<T>(shape.rows, shape.cols, host->source);
      rt.wait();
    };
    host->stages = {time_stage("from_host", upload),
                    time_stage("copy_to", [&] { X.copy_to(host->copied); }),
                    time_stage("to_vector", [&] { host->returned = X.to_vector(); })};
    return Results<T>{X};
  };
  // Copies are exact, so any difference is a whole error. A round trip alone would miss a mistake
  // that the way back undoes.
  const auto error = [=](const Results<T>& got) {
    const Index row = shape.rows * 2 / 3;
    const Index col = shape.cols / 3;
    const bool exact = host->copied == host->source && host->returned == host->source &&
                       got[0].at(row, col) == cell_at<T>(row * shape.cols + col);
    return exact ? 0.0 : 1.0;
  };
  return {.start = start, .error = error, .reset = reset, .stages = [=] { return host->stages; }};
}

template Problem<float> spill_gemm<float>(sw::Runtime&, Shape);
template Problem<double> spill_gemm<double>(sw::Runtime&, Shape);
template Problem<float> transfer<float>(sw::Runtime&, Shape);
template Problem<double> transfer<double>(sw::Runtime&, Shape);

}  // namespace bench
