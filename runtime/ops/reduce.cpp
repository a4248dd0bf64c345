#include "runtime/ops/reduce.hpp"

#include <fmt/format.h>

#include <limits>
#include <spillway/errors.hpp>
#include <utility>

#include "runtime/lowering/fuser.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::runtime {
namespace {

class Reduce final : public FusedOp {
 public:
  /// A cell's position is its row and its column, each times its weight.
  struct Weights {
    Index row = 0, col = 0;
  };

  Reduce(Reducing reducing, double divisor, Weights weights)
      : reducing_(reducing), divisor_(divisor), weights_(weights) {}

  [[nodiscard]] std::string_view name() const override {
    return kernels::name_of(reducing_.reduction);
  }
  void describe(Key& key) const override {
    key.add_compiled(reducing_.reduction, reducing_.axis);
    key.add(divisor_, weights_.row, weights_.col);
  }
  [[nodiscard]] Form form() const override { return Form::reduction; }
  [[nodiscard]] Reducing reducing() const override { return reducing_; }
  std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const override {
    return fuser.reduce_row(term, view);
  }

 private:
  Reducing reducing_;
  double divisor_;
  Weights weights_;
};

double value_of_no_cells(Reduction reduction, const Handle& matrix) {
  if (reduction == Reduction::sum) return 0;
  if (reduction == Reduction::prod) return 1;
  if (kernels::has_divisor(reduction)) return std::numeric_limits<double>::quiet_NaN();
  throw ShapeError{fmt::format("{}: a {} matrix has no cells along that axis",
                               kernels::name_of(reduction), shape_of(matrix))};
}

Handle reduce_converted(Reduction reduction, Handle matrix, Axis axis, Index ddof) {
  const ElementType type = matrix.node->type();
  if (kernels::finds_position(reduction)) {
    return make_reduce(reduction, as_keys(std::move(matrix)), axis);
  }
  if (reduction == Reduction::min || reduction == Reduction::max) {
    return from_keys(make_reduce(reduction, as_keys(std::move(matrix)), axis), type);
  }
  return from_totals(make_reduce(reduction, as_terms(std::move(matrix)), axis, ddof), type);
}

}  // namespace

Handle make_reduce(Reduction reduction, Handle matrix, Axis axis, Index ddof) {
  if (!kernels::is_working_type(matrix.node->type())) {
    return reduce_converted(reduction, std::move(matrix), axis, ddof);
  }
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

  Reducing reducing{reduction, kept.cells() == 1 ? Axis::whole : axis};
  const Index divisor = kernels::has_divisor(reduction) ? std::max<Index>(count - ddof, 0) : 0;
  Reduce::Weights weights;
  if (kernels::finds_position(reduction)) {
    weights = {axis == per_row ? 0 : axis == per_col ? 1 : cols(matrix), axis == per_col ? 0 : 1};
  }
  const bool flipped = std::exchange(matrix.transposed, false);
  if (flipped) {
    std::swap(weights.row, weights.col);
    if (reducing.axis != Axis::whole) reducing.axis = axis == per_row ? per_col : per_row;
  }
  Expression expression{make_op<Reduce>(reducing, static_cast<double>(divisor), weights)};
  expression.inputs.push_back(std::move(matrix));
  Handle result =
      make_node(engine, type, flipped ? kept.transposed() : kept, std::move(expression));
  if (kernels::finds_position(reduction)) result.node->note_indices_below(count);
  return flipped ? make_transpose(std::move(result)) : result;
}

}  // namespace spillway::runtime
