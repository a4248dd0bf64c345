#include "tests/support/host_matrix.hpp"

#include <random>
#include <span>

#include "tests/support/bit_log.hpp"

namespace spillway::test {

HostMatrix::HostMatrix(Index rows, Index cols, Cell value)
    : rows_(rows), cols_(cols), cells_(static_cast<std::size_t>(rows * cols), value) {}

HostMatrix tabulate(Index rows, Index cols, const std::function<Cell(Index, Index)>& cell) {
  HostMatrix result(rows, cols);
  for (Index row = 0; row < rows; ++row) {
    for (Index col = 0; col < cols; ++col) result(row, col) = cell(row, col);
  }
  return result;
}

HostMatrix table(std::initializer_list<std::initializer_list<Cell>> rows) {
  return tabulate(std::ssize(rows), std::ssize(*rows.begin()),
                  [&](Index row, Index col) { return rows.begin()[row].begin()[col]; });
}

HostMatrix scalar(Cell value) { return {1, 1, value}; }

HostMatrix numbered(Index rows, Index cols) {
  return tabulate(rows, cols,
                  [=](Index row, Index col) { return static_cast<Cell>(row * cols + col); });
}

// The standard fixes the engine's output but not the distributions', so these use none.
HostMatrix random_matrix(Index rows, Index cols, Seed seed, Cell low, Cell high) {
  std::mt19937_64 engine(seed.value);
  return tabulate(rows, cols, [&](Index, Index) -> Cell {
    return static_cast<float>(low + (high - low) * static_cast<Cell>(engine() >> 1U) * 0x1p-63L);
  });
}

HostMatrix random_integers(Index rows, Index cols, Seed seed, Index low, Index high) {
  std::mt19937_64 engine(seed.value);
  return tabulate(rows, cols, [&](Index, Index) {
    return static_cast<Cell>(low + static_cast<Index>(engine() >> 1U) % (high - low + 1));
  });
}

template <Element T>
Matrix<T> upload(Runtime& runtime, const HostMatrix& host) {
  const std::vector<T> cells(host.cells().begin(), host.cells().end());
  return runtime.from_host<T>(host.rows(), host.cols(), cells);
}

template <Element T>
HostMatrix download(const Matrix<T>& matrix) {
  const std::vector<T> cells = matrix.to_vector();
  log_bits(std::as_bytes(std::span(cells)));
  std::size_t next = 0;
  return tabulate(matrix.rows(), matrix.cols(),
                  [&](Index, Index) { return static_cast<Cell>(cells.at(next++)); });
}

template Matrix<float> upload(Runtime&, const HostMatrix&);
template Matrix<double> upload(Runtime&, const HostMatrix&);
template Matrix<Index> upload(Runtime&, const HostMatrix&);
template HostMatrix download(const Matrix<float>&);
template HostMatrix download(const Matrix<double>&);
template HostMatrix download(const Matrix<Index>&);

}  // namespace spillway::test
