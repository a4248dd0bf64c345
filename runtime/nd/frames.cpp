#include "runtime/nd/frames.hpp"

#include <algorithm>
#include <cstdlib>
#include <ranges>
#include <utility>

#include "runtime/ops/array/regroup.hpp"
#include "runtime/ops/array/reshape.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime::nd {
namespace {

using array::Move;

Move step_of(const Dimension& axis) { return {axis.rows, axis.cols}; }

/// Gives some axes the steps of a row-major order along one side.
void lay_along(Dimensions& frame, const AxisList& axes, Index Dimension::* side) {
  Index step = 1;
  for (const int axis : axes | std::views::reverse) {
    frame[axis] = {frame[axis].extent};
    if (frame[axis].extent > 1) frame[axis].*side = step;
    step *= frame[axis].extent;
  }
}

Dimensions unplaced(const Shape& shape) {
  Dimensions frame;
  for (const Index extent : shape) frame.push_back({extent});
  return frame;
}

bool steps_alike(const Dimensions& cells, const Dimensions& frame, bool turned) {
  return std::ranges::equal(cells, frame, [&](const Dimension& own, const Dimension& wanted) {
    return (turned ? step_of(own).transposed() : step_of(own)) == step_of(wanted);
  });
}

Handle regrouped(Handle matrix, const array::Lattice& lattice) {
  return call("regroup", {&matrix},
              [&] { return array::regroup(std::move(matrix), array::Copies(lattice)); });
}

Handle empty_matrix(const Shaped& cells, Move sides) {
  return make_constant(cells.engine(), cells.type(),
                       new_layout("", *cells.engine(), cells.type(), sides.rows, sides.cols), 0);
}

/// The array's axes, split or joined so that each new axis is a run of them. There are none such
/// if, say, 6 x 4 is to become 4 x 6.
std::optional<std::vector<Dimensions>> factor(const Dimensions& axes, const Shape& shape) {
  Dimensions left;
  for (const Dimension& axis : axes) {
    if (axis.extent == 1) continue;
    if (!left.empty() && step_of(left.back()) == step_of(axis).times(axis.extent)) {
      left.back() = {left.back().extent * axis.extent, axis.rows, axis.cols};
    } else {
      left.push_back(axis);
    }
  }
  std::vector<Dimensions> runs(shape.size());
  for (std::size_t i = shape.size(); i-- > 0;) {
    for (Index needed = shape[i]; needed > 1;) {
      Dimension& inner = left.back();
      const Index taken = std::min(needed, inner.extent);
      if (needed % taken != 0 || inner.extent % taken != 0) return std::nullopt;
      runs[i].push_back({taken, inner.rows, inner.cols});
      inner = {inner.extent / taken, inner.rows * taken, inner.cols * taken};
      if (inner.extent == 1) left.pop_back();
      needed /= taken;
    }
  }
  return runs;
}

/// Whether later work would find it as easy as the usual frame: one axis has a side to itself.
bool is_handy(const Dimensions& axes) {
  const auto count = [&](Index Dimension::* side) {
    return std::ranges::count_if(axes, [&](const Dimension& axis) { return axis.*side != 0; });
  };
  const auto [fewer, more] = std::minmax({count(&Dimension::rows), count(&Dimension::cols)});
  return fewer == 1 || more <= 1;
}

}  // namespace

Dimensions frame_of(const Shape& shape, const AxisList& rows, const AxisList& cols) {
  Dimensions frame = unplaced(shape);
  lay_along(frame, rows, &Dimension::rows);
  lay_along(frame, cols, &Dimension::cols);
  return frame;
}

Dimensions usual_frame(const Shape& shape) {
  AxisList rows = axes_between(0, static_cast<int>(shape.size()));
  std::erase_if(rows, [&](int axis) { return shape[axis] == 1; });
  if (rows.size() < 2) return frame_of(shape, rows, {});
  const int last = rows.back();
  rows.pop_back();
  return frame_of(shape, rows, {last});
}

AxisList in_memory_order(const Dimensions& axes, AxisList listed) {
  std::ranges::stable_sort(listed, std::greater{}, [&](int axis) {
    const Move step = step_of(axes[axis]);
    return std::tuple(step.is_none(), std::abs(step.rows), std::abs(step.cols));
  });
  return listed;
}

Dimensions without_gaps(const Dimensions& axes) {
  AxisList rows;
  AxisList cols;
  for (const int axis : in_memory_order(axes, axes_between(0, static_cast<int>(axes.size())))) {
    (axes[axis].cols != 0 ? cols : rows).push_back(axis);
  }
  Dimensions frame = axes;
  lay_along(frame, rows, &Dimension::rows);
  lay_along(frame, cols, &Dimension::cols);
  return frame;
}

Move sides_of(const Dimensions& frame) {
  Move sides{1, 1};
  for (const Dimension& axis : frame) {
    if (axis.extent == 0) return {};
    sides = sides.plus(step_of(axis).times(axis.extent - 1));
  }
  return sides;
}

bool has_narrow_gaps(const Dimensions& frame) {
  Index cells = 1;
  for (const Dimension& axis : frame) {
    if (axis.rows < 0 || axis.cols < 0) return false;
    if (!step_of(axis).is_none()) cells *= axis.extent;
  }
  const Move sides = sides_of(frame);
  return 4 * cells >= 3 * sides.rows * sides.cols;
}

Dimensions needed_part(const Dimensions& cells, Dimensions frame) {
  for (const auto side : {&Dimension::rows, &Dimension::cols}) {
    bool moves = false;
    for (std::size_t i = 0; i < frame.size(); ++i) {
      moves = moves || (frame[i].*side != 0 && !step_of(cells[i]).is_none());
    }
    for (Dimension& axis : frame) {
      if (!moves && axis.*side != 0) axis = {};
    }
  }
  return frame;
}

std::optional<Handle> view_in(const Shaped& cells, const Dimensions& frame) {
  const Dimensions needed = needed_part(cells.axes, frame);
  if (steps_alike(cells.axes, needed, false)) return cells.matrix;
  if (steps_alike(cells.axes, needed, true)) return make_transpose(cells.matrix);
  return std::nullopt;
}

array::Lattice lattice_between(const Dimensions& cells, const Dimensions& frame, Move corner) {
  array::Lattice lattice{{corner, {}}};
  for (std::size_t i = 0; i < frame.size(); ++i) {
    lattice.axes.push_back({frame[i].extent, {step_of(cells[i]), step_of(frame[i])}});
  }
  return lattice;
}

Handle placed_in(Shaped cells, const Dimensions& frame) {
  if (cells.size() == 0) return empty_matrix(cells, {});
  if (std::optional<Handle> view = view_in(cells, frame)) return std::move(*view);
  return regrouped(std::move(cells.matrix),
                   lattice_between(cells.axes, needed_part(cells.axes, frame)));
}

Handle spread_in(Shaped cells, const Dimensions& frame) {
  const Move sides = sides_of(frame);
  Handle matrix = placed_in(std::move(cells), frame);
  if (Move{rows(matrix), cols(matrix)} == sides) return matrix;
  return call("broadcast", {&matrix},
              [&] { return make_broadcast(std::move(matrix), sides.rows, sides.cols); });
}

Handle to_matrix(Shaped cells, const AxisList& rows, const AxisList& cols) {
  const Shape shape = cells.shape();
  if (cells.size() > 0) return spread_in(std::move(cells), frame_of(shape, rows, cols));
  return empty_matrix(cells,
                      {product_of(extents_of(shape, rows)), product_of(extents_of(shape, cols))});
}

Shaped from_matrix(Handle matrix, const Shape& shape, const AxisList& rows, const AxisList& cols) {
  return {std::move(matrix), frame_of(shape, rows, cols)};
}

Handle in_row_major(Shaped cells) {
  const Shape shape = cells.shape();
  for (int split = cells.ndim(); split >= 0; --split) {
    const Dimensions frame =
        frame_of(shape, axes_between(0, split), axes_between(split, cells.ndim()));
    if (view_in(cells, frame)) return spread_in(std::move(cells), frame);
  }
  return spread_in(std::move(cells), usual_frame(shape));
}

Handle to_column(Shaped cells) {
  const AxisList all_of_them = axes_between(0, cells.ndim());
  return to_matrix(std::move(cells), all_of_them, {});
}

Shaped from_row_major(Handle matrix, const Shape& shape) {
  const Shape sides{rows(matrix), cols(matrix)};
  return reshaped(from_matrix(std::move(matrix), sides, {0}, {1}), shape);
}

Shaped reshaped(Shaped cells, const Shape& shape) {
  if (cells.size() == 0) return {std::move(cells.matrix), unplaced(shape)};
  const Dimensions usual = usual_frame(shape);
  const auto runs = factor(cells.axes, shape);
  if (!runs) {
    Handle flat = in_row_major(std::move(cells));
    const Move sides = sides_of(usual);
    return {call("reshape", {&flat},
                 [&] { return array::reshape(std::move(flat), sides.rows, sides.cols); }),
            usual};
  }
  Dimensions view;
  Dimensions from;
  Dimensions to;
  for (std::size_t i = 0; i < shape.size(); ++i) {
    const Dimensions& run = (*runs)[i];
    if (run.size() <= 1) view.push_back(run.empty() ? Dimension{} : run[0]);
    for (Move step = step_of(usual[i]); const Dimension& part : run) {
      from.push_back(part);
      to.push_back({part.extent, step.rows, step.cols});
      step = step.times(part.extent);
    }
  }
  if (view.size() == shape.size() && (is_handy(view) || !is_handy(cells.axes))) {
    return {std::move(cells.matrix), view};
  }
  return {spread_in({std::move(cells.matrix), from}, to), usual};
}

Lines::Lines(Shaped cells, AxisList along) : along_(std::move(along)) {
  const Shape shape = cells.shape();
  const AxisList others = in_memory_order(cells.axes, axes_besides(along_, cells.ndim()));
  frame_ = frame_of(shape, others, along_);
  if (cells.size() == 0) {
    matrix_ = to_matrix(std::move(cells), others, along_);
    return;
  }
  // Gaps between the lines do no harm.
  Dimensions own = frame_;
  for (const int axis : others) own[axis].rows = cells.axes[axis].rows + cells.axes[axis].cols;
  if (std::ranges::none_of(own, is_broadcast) && view_in(cells, own)) {
    matrix_ = spread_in(std::move(cells), frame_ = own);
    return;
  }
  // Cells that are neighbours stay so.
  const int innermost = in_memory_order(cells.axes, axes_between(0, cells.ndim())).back();
  matrix_ = std::ranges::count(along_, innermost) > 0
                ? to_matrix(std::move(cells), others, along_)
                : make_transpose(to_matrix(std::move(cells), along_, others));
}

Shaped Lines::with(Handle lines) const {
  Dimensions frame = frame_;
  for (const int axis : along_) frame[axis] = {};
  if (!along_.empty()) frame[along_[0]] = {cols(lines), 0, 1};
  return {std::move(lines), frame};
}

}  // namespace spillway::runtime::nd
