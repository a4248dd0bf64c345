#include <fmt/format.h>

#include <bit>
#include <limits>
#include <spillway/errors.hpp>
#include <utility>

#include "kernels/factor/problems.hpp"
#include "kernels/fused/program.hpp"
#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"

namespace spillway::runtime {
namespace {

using detail::cols;
using detail::rows;

/// A product with fewer is not worth a kernel of its own.
constexpr Index fewest_fused_rows = 1024;
/// With this many terms to a cell, a product is worth spreading where a pass over it would not be.
constexpr Index long_inner = 1024;

double value_of_no_cells(Reduction reduction, const Handle& matrix) {
  if (reduction == Reduction::sum) return 0;
  if (reduction == Reduction::prod) return 1;
  if (kernels::has_divisor(reduction)) return std::numeric_limits<double>::quiet_NaN();
  throw ShapeError{fmt::format("{}: a {} matrix has no cells along that axis",
                               kernels::name_of(reduction), shape_of(matrix))};
}

Handle multiply(Handle left, Handle right) {
  const ElementType type = left.node->type();
  return make_map(Operation::multiply, type, {std::move(left), std::move(right)});
}

}  // namespace

Handle make_reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof) {
  const EnginePtr engine = matrix.node->engine();
  const ElementType type = kernels::result_type(reduction, matrix.node->type());
  const Layout seen = layout_of(matrix);
  const Layout kept{axis == per_row ? seen.rows : Cuts(1), axis == per_col ? seen.cols : Cuts(1)};
  const Index count = (axis == per_row ? 1 : rows(matrix)) * (axis == per_col ? 1 : cols(matrix));
  if (count == 0 || kept.cells() == 0) {
    return make_constant(engine, type,
                         new_layout(kernels::name_of(reduction), *engine, type, kept.rows.extent(),
                                    kept.cols.extent()),
                         count == 0 ? bits_of(type, value_of_no_cells(reduction, matrix)) : 0);
  }

  Formula formula{
      .kind = Kind::reduce, .reduction = reduction, .axis = kept.cells() == 1 ? Axis::whole : axis};
  if (kernels::has_divisor(reduction)) {
    formula.bits =
        std::bit_cast<std::uint64_t>(static_cast<double>(std::max<Index>(count - ddof, 0)));
  }
  if (kernels::finds_position(reduction)) {
    formula.row = axis == per_row ? 0 : axis == per_col ? 1 : cols(matrix);
    formula.col = axis == per_col ? 0 : 1;
  }
  const bool flipped = std::exchange(matrix.transposed, false);
  if (flipped) {
    std::swap(formula.row, formula.col);
    if (formula.axis != Axis::whole) formula.axis = axis == per_row ? per_col : per_row;
  }
  Handle result =
      make_node(engine, type, flipped ? kept.transposed() : kept, {formula, {std::move(matrix)}});
  if (kernels::finds_position(reduction)) result.node->note_places_below(count);
  return flipped ? make_transpose(std::move(result)) : result;
}

Handle make_product(Handle left, Handle right) {
  if (cols(left) != rows(right)) {
    throw ShapeError{fmt::format("matmul: left is {} and right is {}: {} columns, but {} rows",
                                 shape_of(left), shape_of(right), cols(left), rows(right))};
  }
  const EnginePtr engine = left.node->engine();
  const ElementType type = left.node->type();
  const Layout fresh = new_layout("matmul", *engine, type, rows(left), cols(right));
  if (cols(left) == 0 || fresh.cells() == 0) return make_constant(engine, type, fresh, 0);
  if (cols(left) == 1) return multiply(std::move(left), std::move(right));
  if (rows(left) == 1) {
    return make_reduce(Reduction::sum, multiply(make_transpose(std::move(left)), std::move(right)),
                       per_col);
  }
  if (cols(right) == 1) {
    return make_reduce(Reduction::sum, multiply(std::move(left), make_transpose(std::move(right))),
                       per_row);
  }
  Layout layout = fitted(*engine, type, {layout_of(left).rows, layout_of(right).cols});
  // Other products are spread already, along their sums: each part runs where its panel lives.
  const bool sums_along_whole_rows = !left.transposed && layout_of(left).cols.count() == 1;
  if (sums_along_whole_rows && cols(left) >= long_inner) {
    layout = spread_product(layout, size_of(type), engine->settings().block_bytes);
  }
  const bool fuses = rows(left) >= fewest_fused_rows && layout_of(left).cols.count() == 1 &&
                     layout_of(right).block_count() == 1 && layout.cols.count() == 1 &&
                     kernels::Program::can_multiply(cols(left), cols(right));
  return make_node(
      engine, type, layout,
      {{.kind = Kind::product, .bits = fuses ? 1U : 0U}, {std::move(left), std::move(right)}});
}

Handle make_solve(Handle a, Handle b, double tolerance) {
  if (rows(a) != cols(a) || rows(b) != rows(a)) {
    throw ShapeError{fmt::format("solve: a is {} and b is {}; a must be square and as high as b",
                                 shape_of(a), shape_of(b))};
  }
  if (rows(a) * std::max(cols(a), cols(b)) > kernels::SolveProblem::max_cells) {
    throw ShapeError{
        fmt::format("solve: a is {} and b is {}; each is taken whole by one device, and must have "
                    "fewer than 2^31 cells",
                    shape_of(a), shape_of(b))};
  }
  const EnginePtr engine = a.node->engine();
  const ElementType type = a.node->type();
  const Layout layout{Cuts(cols(b)), Cuts(rows(b))};
  const Formula formula{.kind = Kind::solve, .bits = bits_of(ElementType::float64, tolerance)};
  return make_transpose(make_node(engine, type, layout, {formula, {std::move(a), std::move(b)}}));
}

}  // namespace spillway::runtime
