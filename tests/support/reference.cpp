#include "tests/support/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <stdexcept>

namespace spillway::test {

HostMatrix operator+(const HostMatrix& a, const HostMatrix& b) {
  return reference::zip(a, b, std::plus<>());
}

HostMatrix operator-(const HostMatrix& a, const HostMatrix& b) {
  return reference::zip(a, b, std::minus<>());
}

HostMatrix operator*(const HostMatrix& a, const HostMatrix& b) {
  return reference::zip(a, b, std::multiplies<>());
}

HostMatrix operator/(const HostMatrix& a, const HostMatrix& b) {
  return reference::zip(a, b, std::divides<>());
}

namespace reference {
namespace {

using Line = std::vector<Cell>;

Index broadcast_extent(Index a, Index b) {
  if (a != b && a != 1 && b != 1) throw std::logic_error("reference: extents do not broadcast");
  return a == 1 ? b : a;
}

Cell broadcast_cell(const HostMatrix& a, Index row, Index col) {
  return a(a.rows() == 1 ? 0 : row, a.cols() == 1 ? 0 : col);
}

Range resolve(Range range, Index extent) {
  return {range.begin, range.end == all.end ? extent : range.end};
}

HostMatrix reduce(const HostMatrix& a, Axis axis, const std::function<Cell(const Line&)>& fold) {
  if (axis == Axis::whole) return scalar(fold(a.cells()));
  if (axis == per_row) {
    return tabulate(a.rows(), 1,
                    [&](Index row, Index) { return fold(slice(a, {row, row + 1}).cells()); });
  }
  return tabulate(1, a.cols(),
                  [&](Index, Index col) { return fold(slice(a, all, {col, col + 1}).cells()); });
}

Cell sum_of(const Line& line) { return std::accumulate(line.begin(), line.end(), Cell{0}); }

Cell mean_of(const Line& line) { return sum_of(line) / static_cast<Cell>(line.size()); }

template <class Beats>
std::size_t first_nan_or_best(const Line& line, Beats beats) {
  std::size_t best = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    if (std::isnan(line[i])) return i;
    if (beats(line[i], line[best])) best = i;
  }
  return best;
}

std::size_t find_min(const Line& line) { return first_nan_or_best(line, std::less<>()); }

std::size_t find_max(const Line& line) { return first_nan_or_best(line, std::greater<>()); }

}  // namespace

HostMatrix map(const HostMatrix& a, const std::function<Cell(Cell)>& function) {
  return tabulate(a.rows(), a.cols(), [&](Index row, Index col) { return function(a(row, col)); });
}

HostMatrix zip(const HostMatrix& a, const HostMatrix& b,
               const std::function<Cell(Cell, Cell)>& function) {
  return tabulate(broadcast_extent(a.rows(), b.rows()), broadcast_extent(a.cols(), b.cols()),
                  [&](Index row, Index col) {
                    return function(broadcast_cell(a, row, col), broadcast_cell(b, row, col));
                  });
}

HostMatrix where(const HostMatrix& condition, const HostMatrix& if_true,
                 const HostMatrix& if_false) {
  const Index rows =
      broadcast_extent(condition.rows(), broadcast_extent(if_true.rows(), if_false.rows()));
  const Index cols =
      broadcast_extent(condition.cols(), broadcast_extent(if_true.cols(), if_false.cols()));
  return tabulate(rows, cols, [&](Index row, Index col) {
    return broadcast_cell(broadcast_cell(condition, row, col) != 0 ? if_true : if_false, row, col);
  });
}

HostMatrix abs(const HostMatrix& a) {
  return map(a, [](Cell x) { return std::abs(x); });
}

HostMatrix exp(const HostMatrix& a) {
  return map(a, [](Cell x) { return std::exp(x); });
}

HostMatrix tanh(const HostMatrix& a) {
  return map(a, [](Cell x) { return std::tanh(x); });
}

HostMatrix sigmoid(const HostMatrix& a) {
  return map(a, [](Cell x) { return 1 / (1 + std::exp(-x)); });
}

HostMatrix transpose(const HostMatrix& a) {
  return tabulate(a.cols(), a.rows(), [&](Index i, Index j) { return a(j, i); });
}

HostMatrix slice(const HostMatrix& a, Range rows, Range cols) {
  rows = resolve(rows, a.rows());
  cols = resolve(cols, a.cols());
  return tabulate(rows.end - rows.begin, cols.end - cols.begin,
                  [&](Index row, Index col) { return a(rows.begin + row, cols.begin + col); });
}

void set(HostMatrix& a, Range rows, Range cols, const HostMatrix& value) {
  rows = resolve(rows, a.rows());
  cols = resolve(cols, a.cols());
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index col = cols.begin; col < cols.end; ++col) {
      a(row, col) = broadcast_cell(value, row - rows.begin, col - cols.begin);
    }
  }
}

HostMatrix hstack(const std::vector<HostMatrix>& parts) {
  std::vector<HostMatrix> transposes(parts.size());
  std::ranges::transform(parts, transposes.begin(), transpose);
  return transpose(vstack(transposes));
}

HostMatrix vstack(const std::vector<HostMatrix>& parts) {
  Index rows = 0;
  for (const HostMatrix& part : parts) rows += part.rows();
  HostMatrix result(rows, parts.front().cols());
  Index top = 0;
  for (const HostMatrix& part : parts) {
    set(result, {top, top + part.rows()}, all, part);
    top += part.rows();
  }
  return result;
}

HostMatrix diag(const HostMatrix& a) {
  if (a.rows() != 1 && a.cols() != 1) {
    return tabulate(std::min(a.rows(), a.cols()), 1, [&](Index i, Index) { return a(i, i); });
  }
  const Index n = a.rows() * a.cols();
  return tabulate(n, n, [&](Index i, Index j) { return i == j ? broadcast_cell(a, i, i) : 0; });
}

HostMatrix sum(const HostMatrix& a, Axis axis) { return reduce(a, axis, sum_of); }

HostMatrix prod(const HostMatrix& a, Axis axis) {
  return reduce(a, axis, [](const Line& line) {
    return std::accumulate(line.begin(), line.end(), Cell{1}, std::multiplies<>());
  });
}

HostMatrix mean(const HostMatrix& a, Axis axis) { return reduce(a, axis, mean_of); }

HostMatrix var(const HostMatrix& a, Axis axis, Index ddof) {
  return reduce(a, axis, [=](const Line& line) {
    const Cell centre = mean_of(line);
    Cell squares = 0;
    for (const Cell x : line) squares += (x - centre) * (x - centre);
    return squares / static_cast<Cell>(std::max<Index>(std::ssize(line) - ddof, 0));
  });
}

HostMatrix min(const HostMatrix& a, Axis axis) {
  return reduce(a, axis, [](const Line& line) { return line.at(find_min(line)); });
}

HostMatrix max(const HostMatrix& a, Axis axis) {
  return reduce(a, axis, [](const Line& line) { return line.at(find_max(line)); });
}

HostMatrix argmin(const HostMatrix& a, Axis axis) { return reduce(a, axis, find_min); }

HostMatrix argmax(const HostMatrix& a, Axis axis) { return reduce(a, axis, find_max); }

HostMatrix matmul(const HostMatrix& a, const HostMatrix& b) {
  if (a.cols() != b.rows()) throw std::logic_error("reference: inner extents differ");
  return tabulate(a.rows(), b.cols(), [&](Index row, Index col) {
    Cell total = 0;
    for (Index k = 0; k < a.cols(); ++k) total += a(row, k) * b(k, col);
    return total;
  });
}

Index reduced_length(const HostMatrix& a, Axis axis) {
  if (axis == Axis::whole) return a.rows() * a.cols();
  return axis == per_row ? a.cols() : a.rows();
}

Cell magnitude(const HostMatrix& a) {
  Cell largest = 0;
  for (const Cell x : a.cells()) largest = std::max(largest, std::abs(x));
  return largest;
}

}  // namespace reference
}  // namespace spillway::test
