#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <limits>
#include <spillway/runtime.hpp>
#include <vector>

namespace spillway::test {

/// Holds every `float`, `double` and `Index` exactly, so one reference serves all three types and
/// is more precise than what it checks.
using Cell = long double;
static_assert(std::numeric_limits<Cell>::digits >= 64);

inline constexpr Cell not_a_number = std::numeric_limits<Cell>::quiet_NaN();
inline constexpr Cell infinity = std::numeric_limits<Cell>::infinity();
inline constexpr Index lowest_index = std::numeric_limits<Index>::min();
inline constexpr Index highest_index = std::numeric_limits<Index>::max();

/// A plain row-major matrix in host memory.
class HostMatrix {
 public:
  HostMatrix() = default;
  HostMatrix(Index rows, Index cols, Cell value = 0);

  [[nodiscard]] Index rows() const { return rows_; }
  [[nodiscard]] Index cols() const { return cols_; }
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  [[nodiscard]] Cell operator()(Index row, Index col) const { return cells_[offset(row, col)]; }
  [[nodiscard]] Cell& operator()(Index row, Index col) { return cells_[offset(row, col)]; }

 private:
  [[nodiscard]] std::size_t offset(Index row, Index col) const {
    return static_cast<std::size_t>(row * cols_ + col);
  }

  Index rows_ = 0;
  Index cols_ = 0;
  std::vector<Cell> cells_;
};

struct Extents {
  Index rows, cols;
};

struct Seed {
  std::uint64_t value;
};

/// Calls `cell(row, col)` in row-major order.
[[nodiscard]] HostMatrix tabulate(Index rows, Index cols,
                                  const std::function<Cell(Index, Index)>& cell);
[[nodiscard]] HostMatrix table(std::initializer_list<std::initializer_list<Cell>> rows);
[[nodiscard]] HostMatrix scalar(Cell value);

/// 0, 1, 2, ... in row-major order, so that a misplaced cell shows where it came from.
[[nodiscard]] HostMatrix numbered(Index rows, Index cols);

/// Uniform in [low, high], rounded to `float` so that both real types hold the cells exactly.
[[nodiscard]] HostMatrix random_matrix(Index rows, Index cols, Seed seed, Cell low = -1,
                                       Cell high = 1);

/// Whole numbers in [low, high]. Sums of products of small ones are exact in any order.
[[nodiscard]] HostMatrix random_integers(Index rows, Index cols, Seed seed, Index low = -4,
                                         Index high = 4);

template <Element T>
[[nodiscard]] Matrix<T> upload(Runtime& runtime, const HostMatrix& host);

template <Element T>
[[nodiscard]] HostMatrix download(const Matrix<T>& matrix);

}  // namespace spillway::test
