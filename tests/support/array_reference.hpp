// Plain serial twins of the scans, sorts, indexing and factorisations.
#pragma once

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <vector>

#include "tests/support/reference.hpp"

namespace spillway::test::reference {

[[nodiscard]] inline HostMatrix reshape(const HostMatrix& a, Index rows, Index cols) {
  auto next = a.cells().begin();
  return tabulate(rows, cols, [&](Index, Index) { return *next++; });
}

/// Lets `change` rewrite each row, each column, or all cells in row-major order.
[[nodiscard]] inline HostMatrix along(const HostMatrix& a, Axis axis,
                                      const std::function<void(std::vector<Cell>&)>& change) {
  if (axis == per_col) return transpose(along(transpose(a), per_row, change));
  if (axis == Axis::whole) {
    return reshape(along(reshape(a, 1, a.rows() * a.cols()), per_row, change), a.rows(), a.cols());
  }
  std::vector<Cell> line;
  return tabulate(a.rows(), a.cols(), [&](Index row, Index col) {
    if (col == 0) {
      line.assign(a.cells().begin() + row * a.cols(), a.cells().begin() + (row + 1) * a.cols());
      change(line);
    }
    return line[static_cast<std::size_t>(col)];
  });
}

[[nodiscard]] inline HostMatrix scan(const HostMatrix& a, Axis axis,
                                     const std::function<Cell(Cell, Cell)>& combine) {
  return along(a, axis, [&](std::vector<Cell>& line) {
    std::partial_sum(line.begin(), line.end(), line.begin(), combine);
  });
}

/// NaN if either side is.
[[nodiscard]] inline Cell lower_of(Cell a, Cell b) { return std::isnan(b) || b < a ? b : a; }
[[nodiscard]] inline Cell higher_of(Cell a, Cell b) { return std::isnan(b) || b > a ? b : a; }

[[nodiscard]] inline bool sorts_before(Cell a, Cell b) {
  return a < b || (std::isnan(b) && !std::isnan(a));
}

[[nodiscard]] inline HostMatrix sort(const HostMatrix& a, Axis axis) {
  return along(a, axis, [](std::vector<Cell>& line) {
    std::sort(line.begin(), line.end(), [](Cell x, Cell y) {
      return x == y ? std::signbit(x) && !std::signbit(y) : sorts_before(x, y);
    });
  });
}

[[nodiscard]] inline HostMatrix argsort(const HostMatrix& a, Axis axis) {
  return along(a, axis, [](std::vector<Cell>& line) {
    std::vector<std::size_t> order(line.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::stable_sort(order.begin(), order.end(),
                     [&](std::size_t i, std::size_t j) { return sorts_before(line[i], line[j]); });
    line.assign(order.begin(), order.end());
  });
}

struct TopK {
  HostMatrix values, positions;
};

[[nodiscard]] inline TopK top_k(const HostMatrix& a, Index k, Axis axis, bool largest) {
  if (axis != per_row) {
    const HostMatrix lines = axis == per_col ? transpose(a) : reshape(a, 1, a.rows() * a.cols());
    const TopK best = top_k(lines, k, per_row, largest);
    return {transpose(best.values), transpose(best.positions)};
  }
  TopK best{{a.rows(), k}, {a.rows(), k}};
  std::vector<Index> order(static_cast<std::size_t>(a.cols()));
  for (Index row = 0; row < a.rows(); ++row) {
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](Index i, Index j) {
      return largest ? sorts_before(a(row, j), a(row, i)) : sorts_before(a(row, i), a(row, j));
    });
    for (Index rank = 0; rank < k; ++rank) {
      const Index position = order[static_cast<std::size_t>(rank)];
      best.values(row, rank) = a(row, position);
      best.positions(row, rank) = static_cast<Cell>(position);
    }
  }
  return best;
}

/// `places`, `mask` and `groups` are columns.
[[nodiscard]] inline HostMatrix take_cols(const HostMatrix& a, const HostMatrix& places) {
  return tabulate(a.rows(), places.rows(),
                  [&](Index row, Index col) { return a(row, static_cast<Index>(places(col, 0))); });
}

[[nodiscard]] inline HostMatrix filter_rows(const HostMatrix& a, const HostMatrix& mask) {
  std::vector<Index> kept;
  for (Index row = 0; row < a.rows(); ++row) {
    if (mask(row, 0) != 0) kept.push_back(row);
  }
  return tabulate(std::ssize(kept), a.cols(), [&](Index row, Index col) {
    return a(kept[static_cast<std::size_t>(row)], col);
  });
}

[[nodiscard]] inline HostMatrix sum_by_group(const HostMatrix& a, const HostMatrix& groups,
                                             Index count) {
  HostMatrix sums(count, a.cols());
  for (Index row = 0; row < a.rows(); ++row) {
    const auto group = static_cast<Index>(groups(row, 0));
    for (Index col = 0; col < a.cols(); ++col) sums(group, col) += a(row, col);
  }
  return sums;
}

[[nodiscard]] inline HostMatrix norm(const HostMatrix& a, Axis axis) {
  return map(sum(a * a, axis), [](Cell x) { return std::sqrt(x); });
}

[[nodiscard]] inline HostMatrix softmax(const HostMatrix& a) {
  const HostMatrix weights = exp(a - max(a, per_row));
  return weights / sum(weights, per_row);
}

[[nodiscard]] inline HostMatrix identity(Index rows, Index cols) {
  return tabulate(rows, cols, [](Index row, Index col) -> Cell { return row == col ? 1 : 0; });
}

/// With `filler` above the diagonal.
[[nodiscard]] inline HostMatrix lower_triangle(const HostMatrix& a, Cell filler = 0) {
  return tabulate(a.rows(), a.cols(),
                  [&](Index row, Index col) { return col <= row ? a(row, col) : filler; });
}

/// The symmetric matrix with the same lower triangle.
[[nodiscard]] inline HostMatrix mirrored(const HostMatrix& a) {
  return tabulate(a.rows(), a.cols(),
                  [&](Index row, Index col) { return a(std::max(row, col), std::min(row, col)); });
}

[[nodiscard]] inline HostMatrix cholesky(const HostMatrix& a) {
  HostMatrix l(a.rows(), a.cols());
  for (Index row = 0; row < a.rows(); ++row) {
    for (Index col = 0; col <= row; ++col) {
      Cell rest = a(row, col);
      for (Index k = 0; k < col; ++k) rest -= l(row, k) * l(col, k);
      l(row, col) = row == col ? std::sqrt(rest) : rest / l(col, col);
    }
  }
  return l;
}

[[nodiscard]] inline HostMatrix solve_lower(const HostMatrix& l, HostMatrix b) {
  for (Index row = 0; row < b.rows(); ++row) {
    for (Index col = 0; col < b.cols(); ++col) {
      for (Index k = 0; k < row; ++k) b(row, col) -= l(row, k) * b(k, col);
      b(row, col) /= l(row, row);
    }
  }
  return b;
}

/// By the normal equations, which at this precision serve a well-conditioned `a`.
[[nodiscard]] inline HostMatrix lstsq(const HostMatrix& a, const HostMatrix& b) {
  const HostMatrix at = transpose(a);
  const bool is_tall = a.rows() >= a.cols();
  const HostMatrix l = cholesky(is_tall ? matmul(at, a) : matmul(a, at));
  const HostMatrix half = solve_lower(l, identity(l.rows(), l.rows()));
  const HostMatrix inverse = matmul(transpose(half), half);
  return is_tall ? matmul(inverse, matmul(at, b)) : matmul(at, matmul(inverse, b));
}

}  // namespace spillway::test::reference
