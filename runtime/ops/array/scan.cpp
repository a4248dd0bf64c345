// Each block is folded, the folds are scanned as a matrix of their own, and each block is scanned
// from the fold before it. So no block waits for a chain of others.
#include "runtime/ops/array/scan.hpp"

#include "kernels/array/problems.hpp"
#include "runtime/lowering/forms.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/assemble.hpp"
#include "runtime/ops/tuple.hpp"

namespace spillway::runtime::array {
namespace {

/// A matrix, or the values and the exponents of scaled products, which are cut alike.
using Planes = std::vector<Handle>;

/// Work along the lines of each block of some planes, which are its first inputs.
class AlongLines : public WholeOp {
 public:
  AlongLines(Reduction reduction, bool down, std::size_t planes)
      : reduction_(reduction), down_(down), planes_(planes) {}

  void describe(Key& key) const override { key.add(reduction_, down_); }

 protected:
  [[nodiscard]] Reduction reduction() const { return reduction_; }
  [[nodiscard]] std::size_t planes() const { return planes_; }

  /// From the matrix's axes to those of its lines, or back.
  template <class Shape>
  [[nodiscard]] Shape as_lines(const Shape& shape) const {
    return down_ ? shape.transposed() : shape;
  }

  /// Adds a rectangle of some of the operation's inputs to a task's.
  kernels::array::Lines lines_of(const Operands& operands, Span planes, const Rect& rect,
                                 Step& step, Blocks& inputs) const {
    kernels::array::Lines lines{as_lines(rect).rows.size(), as_lines(rect).cols.size()};
    for (Index plane = planes.begin; plane < planes.end; ++plane) {
      Tile tile = operands.input(plane).tile(rect, step);
      inputs.push_back(std::move(tile.block));
      lines.from = as_lines(tile.strides);
    }
    return lines;
  }

  /// For each block of the matrix, `add` makes that block of each result.
  static Blocks make_planes(Builder& builder, std::size_t count,
                            const std::function<Blocks(const Rect&, Step&)>& add) {
    const Layout layout = builder.input(0).layout();
    const std::size_t blocks = table_size(layout.block_count());
    Blocks all(count * blocks);
    builder.sweep(layout.block_count(), [&](Index block, Step& step) {
      Blocks made = add(layout.block(block), step);
      for (std::size_t i = 0; i < count; ++i) all[i * blocks + block] = std::move(made[i]);
    });
    return all;
  }

  static Blocks new_planes(Step& step, ElementType type, bool with_exponents, Index cells) {
    Blocks made{step.make_block(type, cells)};
    if (with_exponents) made.push_back(step.make_block(ElementType::int64, cells));
    return made;
  }

 private:
  Reduction reduction_;
  bool down_;
  std::size_t planes_;
};

/// A running value for each line of each block.
class FoldBlocks final : public AlongLines {
 public:
  using AlongLines::AlongLines;

  [[nodiscard]] std::string_view name() const override { return "fold blocks"; }

  BlockTable lower(Builder& builder) const override {
    const ElementType type = builder.input(0).type();
    const bool is_scaled = kernels::is_scaled(reduction(), type);
    return make_planes(builder, is_scaled ? 2 : 1, [&](const Rect& rect, Step& step) {
      Blocks inputs;
      const kernels::array::FoldLines problem{
          reduction(), lines_of(builder, {0, static_cast<Index>(planes())}, rect, step, inputs),
          planes() > 1};
      Blocks folds = new_planes(step, kernels::running_type(type), is_scaled, problem.lines.count);
      step.add(step.kernels().call(type, problem), std::move(inputs), folds);
      return folds;
    });
  }
};

/// If lines span blocks, its further inputs are the scanned folds.
class ScanBlocks final : public AlongLines {
 public:
  using AlongLines::AlongLines;

  [[nodiscard]] std::string_view name() const override { return scan_name(reduction()); }

  BlockTable lower(Builder& builder) const override {
    const ElementType type = builder.input(0).type();
    const Cuts along = as_lines(builder.input(0).layout()).cols;
    const auto own = static_cast<Index>(planes());
    return make_planes(builder, planes(), [&](const Rect& rect, Step& step) {
      Blocks inputs;
      kernels::array::ScanLines problem{
          reduction(), lines_of(builder, {0, own}, rect, step, inputs),
          as_lines(kernels::Strides{0, rect.cols.size(), 1}), planes() > 1};
      if (const Index part = along.find(as_lines(rect).cols.begin); part > 0) {
        const Rect before = as_lines(Rect{as_lines(rect).rows, {part - 1, part}});
        const Span carries{own, static_cast<Index>(builder.input_count())};
        problem.continues = true;
        problem.carry = lines_of(builder, carries, before, step, inputs).from;
      }
      Blocks scanned = new_planes(step, type, planes() > 1, rect.cells());
      step.add(step.kernels().call(type, problem), std::move(inputs), scanned);
      return scanned;
    });
  }
};

std::vector<Result> planes_of(ElementType type, bool with_exponents, const Layout& layout) {
  std::vector<Result> results{{type, layout}};
  if (with_exponents) results.push_back({ElementType::int64, layout});
  return results;
}

Planes scan_planes(Reduction reduction, Planes planes, bool down) {
  const Node& node = *planes[0].node;
  const Layout layout = node.layout();
  const ElementType type = node.type();
  const std::size_t count = planes.size();
  if (const Index parts = (down ? layout.rows : layout.cols).count(); parts > 1) {
    const ElementType running = kernels::running_type(type);
    const auto with_along = [&](const Cuts& cuts) {
      return down ? Layout{cuts, layout.cols} : Layout{layout.rows, cuts};
    };
    Planes folds = make_results(
        {make_op<FoldBlocks>(reduction, down, count), planes},
        planes_of(running, kernels::is_scaled(reduction, type), with_along(Cuts(parts, 1))));
    const Layout joined = fitted(*node.engine(), running, with_along(Cuts(parts)));
    for (Handle& plane : folds) plane = recut(std::move(plane), joined);
    std::ranges::move(scan_planes(reduction, std::move(folds), down), std::back_inserter(planes));
  }
  return make_results({make_op<ScanBlocks>(reduction, down, count), std::move(planes)},
                      planes_of(type, count > 1, layout));
}

}  // namespace

const char* scan_name(Reduction reduction) {
  switch (reduction) {
    case Reduction::prod: return "cumprod";
    case Reduction::min: return "cummin";
    case Reduction::max: return "cummax";
    default: return "cumsum";
  }
}

Handle scan(Reduction reduction, Handle matrix, Axis axis) {
  const Index height = rows(matrix);
  const Index width = cols(matrix);
  if (height == 0 || width == 0) return matrix;
  if (axis == Axis::whole && height > 1 && width > 1) {
    Handle column = array::reshape(std::move(matrix), height * width, 1);
    return array::reshape(array::scan(reduction, std::move(column), per_col), height, width);
  }
  if (axis == Axis::whole) axis = height == 1 ? per_row : per_col;
  const bool transposed = std::exchange(matrix.transposed, false);
  Planes planes;
  planes.push_back(std::move(matrix));
  return {scan_planes(reduction, std::move(planes), (axis == per_col) != transposed)[0].node,
          transposed};
}

}  // namespace spillway::runtime::array
