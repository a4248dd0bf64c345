// Each block is folded, the folds are scanned as a matrix of their own, and each block is scanned
// from the fold before it. So no block waits for a chain of others.
#include "runtime/ops/array/operations.hpp"

namespace spillway::runtime::array {
namespace {

/// A matrix, or the values and the exponents of scaled products, which are cut alike.
using Planes = std::vector<Handle>;

/// A matrix as the lines that a scan runs along.
class Scan {
 public:
  Scan(Reduction reduction, const Planes& planes, bool down)
      : reduction_(reduction),
        engine_(planes[0].node->engine()),
        source_(planes.begin(), planes.end()),
        layout_(source_[0].layout()),
        down_(down) {}

  [[nodiscard]] Planes run() const {
    std::vector<Stored> carries;
    if (along().count() > 1) {
      for (const Handle& plane : Scan(reduction_, fold_blocks(), down_).run()) {
        carries.emplace_back(plane);
      }
    }
    const auto scan_block = [&](const Rect& rect, Step& step, const Blocks& scanned) {
      Blocks inputs;
      problems::ScanLines problem{reduction_, lines_of(source_, rect, step, inputs),
                                  as_lines(kernels::Strides{0, rect.cols.size(), 1}),
                                  has_exponents()};
      if (const Index part = along().find(as_lines(rect).cols.begin); part > 0) {
        const Rect before = as_lines(Rect{as_lines(rect).rows, {part - 1, part}});
        problem.continues = true;
        problem.carry = lines_of(carries, before, step, inputs).from;
      }
      add_task(step, type(), problem, std::move(inputs), scanned);
    };
    return make_planes(type(), has_exponents(), layout_, scan_block);
  }

 private:
  // From the matrix's axes to those of its lines, or back.
  [[nodiscard]] Rect as_lines(const Rect& rect) const { return down_ ? rect.transposed() : rect; }
  [[nodiscard]] kernels::Strides as_lines(const kernels::Strides& strides) const {
    return down_ ? strides.transposed() : strides;
  }
  [[nodiscard]] const Cuts& along() const { return down_ ? layout_.rows : layout_.cols; }

  [[nodiscard]] ElementType type() const { return source_[0].type(); }
  [[nodiscard]] bool has_exponents() const { return source_.size() > 1; }

  problems::Lines lines_of(const std::vector<Stored>& planes, const Rect& rect, Step& step,
                           Blocks& inputs) const {
    problems::Lines lines{as_lines(rect).rows.size(), as_lines(rect).cols.size()};
    for (const Stored& plane : planes) {
      Tile tile = plane.tile(rect, step);
      inputs.push_back(std::move(tile.block));
      lines.from = as_lines(tile.strides);
    }
    return lines;
  }

  /// For each block of the matrix, `fill` writes that block of each plane.
  [[nodiscard]] Planes make_planes(
      ElementType cells, bool with_exponents, const Layout& layout,
      const std::function<void(const Rect&, Step&, const Blocks&)>& fill) const {
    const Index count = layout.block_count();
    Blocks exponents(with_exponents ? table_size(count) : 0);
    Blocks values = make_blocks(*engine_, count, [&](Index block, Step& step) {
      const Index size = layout.block(block).cells();
      Blocks made{step.make_block(cells, size)};
      if (with_exponents) {
        made.push_back(exponents[block] = step.make_block(ElementType::int64, size));
      }
      fill(layout_.block(block), step, made);
      return made[0];
    });
    Planes planes{make_result(engine_, cells, layout, std::move(values))};
    if (with_exponents) {
      planes.push_back(make_result(engine_, ElementType::int64, layout, std::move(exponents)));
    }
    return planes;
  }

  /// A cell for each line of each block.
  [[nodiscard]] Planes fold_blocks() const {
    const ElementType running = kernels::running_type(type());
    const auto with_along = [&](const Cuts& cuts) {
      return down_ ? Layout{cuts, layout_.cols} : Layout{layout_.rows, cuts};
    };
    const auto fold_block = [&](const Rect& rect, Step& step, const Blocks& folds) {
      Blocks inputs;
      const problems::FoldLines problem{reduction_, lines_of(source_, rect, step, inputs),
                                        has_exponents()};
      add_task(step, type(), problem, std::move(inputs), folds);
    };
    const Index count = along().count();
    Planes planes = make_planes(running, kernels::is_scaled(reduction_, type()),
                                with_along(Cuts(count, 1)), fold_block);
    const Layout joined = fitted(*engine_, running, with_along(Cuts(count)));
    for (Handle& plane : planes) plane = make_recut(std::move(plane), joined);
    return planes;
  }

  Reduction reduction_;
  EnginePtr engine_;
  std::vector<Stored> source_;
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
  return {Scan(reduction, {Handle{matrix.node}}, down).run()[0].node, matrix.transposed};
}

}  // namespace spillway::runtime::array
