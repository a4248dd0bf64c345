#include "runtime/api/nn_entry.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <limits>
#include <spillway/errors.hpp>

namespace spillway::runtime::layers {
namespace {

/// The kernels, and cuDNN, count in `int`.
constexpr Index most = std::numeric_limits<int>::max();

}  // namespace

void Entry::expect(std::string_view what, const Handle& matrix, Index rows, Index cols) const {
  if (detail::rows(matrix) == rows && detail::cols(matrix) == cols) return;
  throw ShapeError{
      fmt::format("{}: {} is {}, but must be {} x {}", name_, what, shape_of(matrix), rows, cols)};
}

Handle Entry::number(double value) const {
  return make_number(engine_, type_, bits_of(type_, value));
}

Handle Entry::zeros(Index rows, Index cols) const {
  return make_constant(engine_, type_, new_layout(name_, *engine_, type_, rows, cols), 0);
}

void check_setting(std::string_view operation, std::string_view what, Index value, Index least) {
  if (value >= least && value <= most) return;
  throw ArgumentError{fmt::format("{}: {} is {}; it must be at least {} and below 2^31", operation,
                                  what, value, least)};
}

Index checked_cells(std::string_view operation, std::string_view what,
                    std::initializer_list<Index> extents) {
  Index cells = 1;
  for (const Index extent : extents) {
    if (extent > most / cells) {
      throw ShapeError{fmt::format("{}: {} would have {} cells, and must have fewer than 2^31",
                                   operation, what, fmt::join(extents, " x "))};
    }
    cells *= extent;
  }
  return cells;
}

}  // namespace spillway::runtime::layers
