#include "workloads/grids.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numbers>
#include <stdexcept>

#include "reference.hpp"

namespace bench {
namespace {

/// A sine that is 0 at both ends of an extent. A sweep only scales the product of two.
struct Wave {
  Wave(Index extent, double about_frequency) : cells(extent) {
    const double lowest = std::numbers::pi / static_cast<double>(extent - 1);
    const Index halves = std::max<Index>(1, std::llround(about_frequency / lowest));
    frequency = lowest * static_cast<double>(halves);
    for (Index i = 0; i < extent; ++i) {
      cells[i] = std::sin(lowest * static_cast<double>(halves * i % (2 * (extent - 1))));
    }
  }

  Vector cells;
  double frequency;
};

/// The other four entries of a row are -1, so the eigenvalues lie between 4 and 12.
constexpr double grid_diagonal = 8;

std::array<Index, 5> band_offsets(Shape shape) { return {-shape.cols, -1, 0, 1, shape.cols}; }

template <sw::Real T>
sw::Matrix<T> five_point_matrix(sw::Runtime& rt, Shape shape) {
  const Index points = shape.rows * shape.cols;
  std::vector<sw::Matrix<Index>> rows;
  std::vector<sw::Matrix<Index>> cols;
  std::vector<sw::Matrix<T>> values;
  for (const Index offset : band_offsets(shape)) {
    const Index length = points - std::abs(offset);
    rows.push_back(rt.arange<Index>(length) + std::max<Index>(-offset, 0));
    cols.push_back(rt.arange<Index>(length) + std::max<Index>(offset, 0));
    values.push_back(rt.full<T>(length, 1, offset == 0 ? grid_diagonal : -1));
  }
  return sw::from_coo(points, points, sw::vstack(rows), sw::vstack(cols), sw::vstack(values));
}

double relative_residual(Shape shape, const Vector& x, const Vector& b) {
  double missed = 0;
  double wanted = 0;
  for (Index i = 0; i < std::ssize(b); ++i) {
    double residual = b[i];
    for (const Index offset : band_offsets(shape)) {
      if (i + offset < 0 || i + offset >= std::ssize(b)) continue;
      residual -= (offset == 0 ? grid_diagonal : -1) * x.at(i + offset);
    }
    missed += residual * residual;
    wanted += b[i] * b[i];
  }
  return std::sqrt(missed / wanted);
}

}  // namespace

template <sw::Real T>
Problem<T> stencil(sw::Runtime& rt, Shape shape) {
  const Index rows = shape.rows;
  const Index cols = shape.cols;
  if (rows < 3 || cols < 3) throw std::runtime_error{"it needs at least 3 rows and 3 columns"};
  // Short waves, so that a neighbour from the wrong place or the wrong sweep shows.
  const Wave down{rows, 0.5};
  const Wave across{cols, 0.3};
  const auto column = rt.from_host<double>(rows, 1, down.cells);
  const auto line = rt.from_host<double>(1, cols, across.cells);
  const auto first = (1 + column * line).template cast<T>().eval();
  const auto start = [=] {
    const sw::Range inner_rows{1, rows - 1};
    const sw::Range inner_cols{1, cols - 1};
    auto U = first;
    for (Index sweep = 0; sweep < shape.count; ++sweep) {
      U.set(inner_rows, inner_cols,
            0.25 * (U.slice({0, rows - 2}, inner_cols) + U.slice({2, rows}, inner_cols) +
                    U.slice(inner_rows, {0, cols - 2}) + U.slice(inner_rows, {2, cols})));
      U.eval();
    }
    return Results<T>{U};
  };
  const auto error = [=, &rt](const Results<T>& got) {
    const double left =
        std::pow((std::cos(down.frequency) + std::cos(across.frequency)) / 2, shape.count);
    const auto add = [&](Vector& worst, Index i, std::span<const T> row) {
      for (Index j = 0; j < cols; ++j) {
        worst[i] = worse(worst[i], std::abs(row[j] - 1 - left * down.cells[i] * across.cells[j]));
      }
    };
    return relative_error(sum_over_rows(rt, rows, add, got[0]), Vector(rows), 1);
  };
  return {start, error, 4 * shape.count};
}

template <sw::Real T>
Problem<T> sparse_cg(sw::Runtime& rt, Shape shape) {
  const auto A = five_point_matrix<T>(rt, shape).eval();
  const auto b = rt.random_normal<T>(A.rows(), 1, 1).eval();
  const auto start = [=, &rt] {
    constexpr T least = std::numeric_limits<T>::min();  // A tiny system is solved exactly early.
    auto x = rt.zeros<T>(b.rows(), 1);
    auto residual = b;
    auto direction = b;
    auto norm = sum(b * b);
    for (Index step = 0; step < shape.count; ++step) {
      const auto image = matmul(A, direction);
      const auto length = norm / maximum(sum(direction * image), least);
      x += length * direction;
      residual -= length * image;
      const auto next = sum(residual * residual);
      direction = residual + next / maximum(norm, least) * direction;
      norm = next;
      eval(x, residual, direction, norm);
    }
    return Results<T>{x};
  };
  const auto error = [=](const Results<T>& got) {
    const Vector x = to_host(got[0]);  // One at a time, so that all ranks read in the same order.
    return relative_residual(shape, x, to_host(b));
  };
  // The method's own bound, for a condition number of 3.
  const double gain = (std::numbers::sqrt3 - 1) / (std::numbers::sqrt3 + 1);
  return {.start = start,
          .error = error,
          .tolerance = 2 * std::numbers::sqrt3 * std::pow(gain, shape.count) +
                       64 * std::numeric_limits<T>::epsilon()};
}

template Problem<float> stencil<float>(sw::Runtime&, Shape);
template Problem<double> stencil<double>(sw::Runtime&, Shape);
template Problem<float> sparse_cg<float>(sw::Runtime&, Shape);
template Problem<double> sparse_cg<double>(sw::Runtime&, Shape);

}  // namespace bench
