// Each block is folded, the folds are scanned as a matrix of their own, and each block is scanned
// from the fold before it. So no block waits for a chain of others.
#include "runtime/array/operations.hpp"

namespace spillway::runtime::array {
namespace {

/// A matrix as the lines that a scan runs along.
class Scan {
 public:
  Scan(Reduction reduction, const Handle& matrix, bool down)
      : reduction_(reduction),
        engine_(matrix.node->engine()),
        source_(matrix),
        layout_(source_.layout()),
        down_(down) {}

  [[nodiscard]] Handle run() const {
    std::optional<Stored> carries;
    if (along().count() > 1) carries.emplace(Scan(reduction_, fold_blocks(), down_).run());
    const auto scan_block = [&](Index block, Step& step) {
      const Rect rect = layout_.block(block);
      Blocks inputs;
      problems::ScanLines problem{reduction_, lines_of(rect, step, inputs),
                                  as_lines(kernels::Strides{0, rect.cols.size(), 1})};
      if (const Index part = along().find(as_lines(rect).cols.begin); carries && part > 0) {
        Tile carry = carries->tile(as_lines(Rect{as_lines(rect).rows, {part - 1, part}}), step);
        problem.continues = true;
        problem.carry = as_lines(carry.strides);
        inputs.push_back(std::move(carry.block));
      }
      BlockPtr scanned = step.make_block(source_.type(), rect.cells());
      add_task(step, source_.type(), problem, std::move(inputs), {scanned});
      return scanned;
    };
    return make_result(engine_, source_.type(), layout_,
                       make_blocks(*engine_, layout_.block_count(), scan_block));
  }

 private:
  // From the matrix's axes to those of its lines, or back.
  [[nodiscard]] Rect as_lines(const Rect& rect) const { return down_ ? rect.transposed() : rect; }
  [[nodiscard]] kernels::Strides as_lines(const kernels::Strides& strides) const {
    return down_ ? strides.transposed() : strides;
  }
  [[nodiscard]] const Cuts& along() const { return down_ ? layout_.rows : layout_.cols; }

  problems::Lines lines_of(const Rect& rect, Step& step, Blocks& inputs) const {
    Tile tile = source_.tile(rect, step);
    inputs.push_back(std::move(tile.block));
    return {as_lines(rect).rows.size(), as_lines(rect).cols.size(), as_lines(tile.strides)};
  }

  /// A cell for each line of each block.
  [[nodiscard]] Handle fold_blocks() const {
    const ElementType type = problems::running_type(source_.type());
    const auto with_along = [&](const Cuts& cuts) {
      return down_ ? Layout{cuts, layout_.cols} : Layout{layout_.rows, cuts};
    };
    Blocks folds = make_blocks(*engine_, layout_.block_count(), [&](Index block, Step& step) {
      Blocks inputs;
      const problems::FoldLines problem{reduction_, lines_of(layout_.block(block), step, inputs)};
      BlockPtr fold = step.make_block(type, problem.lines.count);
      add_task(step, source_.type(), problem, std::move(inputs), {fold});
      return fold;
    });
    const Index count = along().count();
    return make_recut(make_result(engine_, type, with_along(Cuts(count, 1)), std::move(folds)),
                      fitted(*engine_, type, with_along(Cuts(count))));
  }

  Reduction reduction_;
  EnginePtr engine_;
  Stored source_;
  Layout layout_;
  bool down_;
};

}  // namespace

Handle scan(Reduction reduction, const Handle& matrix, Axis axis) {
  const Index rows = detail::rows(matrix);
  const Index cols = detail::cols(matrix);
  if (rows == 0 || cols == 0) return matrix;
  if (axis == Axis::whole) {
    if (rows == 1 || cols == 1)
      return array::scan(reduction, matrix, rows == 1 ? per_row : per_col);
    return array::reshape(array::scan(reduction, array::reshape(matrix, rows * cols, 1), per_col),
                          rows, cols);
  }
  const bool down = (axis == per_col) != matrix.transposed;
  return {Scan(reduction, {matrix.node}, down).run().node, matrix.transposed};
}

}  // namespace spillway::runtime::array
