#include "runtime/nd/selection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/graph/checks.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/ops/array/filter.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/indices.hpp"

namespace spillway::runtime::nd {
namespace {

int axes_taken_by(const char* operation, const Subscript& subscript) {
  if (const auto* array = std::get_if<Array>(&subscript.value)) {
    return matrix_in(operation, *array).node->type() == DType::boolean ? array->ndim() : 1;
  }
  return holds_alternative<Index>(subscript.value) ||
                 holds_alternative<spillway::Slice>(subscript.value)
             ? 1
             : 0;
}

/// Those that no subscript takes.
int spare_axes(const char* operation, const Shaped& cells, const std::vector<Subscript>& list) {
  int taken = 0;
  int ellipses = 0;
  for (const Subscript& subscript : list) {
    taken += axes_taken_by(operation, subscript);
    ellipses += holds_alternative<Ellipsis>(subscript.value) ? 1 : 0;
  }
  if (ellipses > 1)
    throw ArgumentError{fmt::format("{}: there may be only one ellipsis", operation)};
  if (taken <= cells.ndim()) return cells.ndim() - taken;
  throw ShapeError{fmt::format("{}: the subscripts take {} axes, but the shape is {}", operation,
                               taken, text_of(cells.shape()))};
}

/// Beside arrays, a number counts as one.
bool lists_positions(const Subscript& subscript) {
  return holds_alternative<Array>(subscript.value) || holds_alternative<Index>(subscript.value);
}

}  // namespace

Selection::Selection(const char* operation, const Shaped& cells, const Subscripts& subscripts)
    : operation_(operation) {
  const std::vector<Subscript>& list = subscripts.list;
  const int spare = spare_axes(operation, cells, list);
  int next = 0;
  const auto keep = [&](int count) {
    for (; count > 0; --count) region_.axes.push_back(cells.axes[next++]);
  };
  for (const Subscript& subscript : list) {
    if (const auto* position = std::get_if<Index>(&subscript.value)) {
      add_position(cells.axes[next], *position, next);
      ++next;
    } else if (const auto* slice = std::get_if<spillway::Slice>(&subscript.value)) {
      add_slice(cells.axes[next++], *slice);
    } else if (const auto* array = std::get_if<Array>(&subscript.value)) {
      keep(add_array(cells, next, *array));
    } else if (holds_alternative<Ellipsis>(subscript.value)) {
      keep(spare);
    } else {
      region_.axes.emplace_back();
    }
  }
  keep(cells.ndim() - next);
  const auto first = std::ranges::find_if(list, lists_positions);
  const auto gap = std::find_if_not(first, list.end(), lists_positions);
  if (!listed_.empty() && std::none_of(gap, list.end(), lists_positions)) place_ = listed_[0];
}

void Selection::add_position(const Dimension& axis, Index position, int number) {
  if (position < -axis.extent || position >= axis.extent) {
    throw ShapeError{fmt::format("{}: position {} is not within axis {}, which has {} cells",
                                 operation_, position, number, axis.extent)};
  }
  const Index steps = position < 0 ? position + axis.extent : position;
  region_.corner = region_.corner.plus({steps * axis.rows, steps * axis.cols});
}

void Selection::add_slice(const Dimension& axis, const spillway::Slice& slice) {
  if (slice.step == 0) throw ArgumentError{fmt::format("{}: a slice's step is 0", operation_)};
  const bool rises = slice.step > 0;
  const Index low = rises ? 0 : -1;
  const Index high = rises ? axis.extent : axis.extent - 1;
  const auto end_at = [&](std::optional<Index> given, Index otherwise) {
    return given ? std::clamp(*given < 0 ? *given + axis.extent : *given, low, high) : otherwise;
  };
  const Index start = end_at(slice.start, rises ? low : high);
  const Index length = end_at(slice.stop, rises ? high : low) - start;
  const bool is_empty = rises ? length <= 0 : length >= 0;
  const Index count = is_empty ? 0 : (length - (rises ? 1 : -1)) / slice.step + 1;
  const Index step = count > 1 ? slice.step : 0;
  region_.corner = region_.corner.plus({start * axis.rows, start * axis.cols});
  region_.axes.push_back({count, step * axis.rows, step * axis.cols});
}

int Selection::add_array(const Shaped& cells, int first, const Array& array) {
  runtime::check_together(operation_, cells.matrix, matrix_in(operation_, array));
  const bool is_mask = array.dtype() == DType::boolean;
  if (!is_mask && !is_integer(array.dtype())) {
    throw ArgumentError{fmt::format("{}: a subscript is {}; it must be of integers, or a mask",
                                    operation_, describe(array))};
  }
  const int count = is_mask ? array.ndim() : 1;
  const Shape extents = extents_of(cells.shape(), axes_between(first, first + count));
  if (is_mask && array.shape() != extents) {
    throw ShapeError{fmt::format("{}: a mask of the shape {} does not fit the shape {} at axis {}",
                                 operation_, text_of(array.shape()), text_of(cells.shape()),
                                 first)};
  }
  choosers_.push_back({array, first, product_of(extents)});
  const auto place = static_cast<int>(region_.axes.size());
  for (int i = 0; i < std::max(count, 1); ++i) listed_.push_back(place + i);
  if (count == 0) region_.axes.emplace_back();  // A mask with no axes keeps one cell, or none.
  return count;
}

AxisList Selection::other_axes() const {
  return axes_besides(listed_, static_cast<int>(region_.axes.size()));
}

const Array* Selection::only_mask() const {
  const bool is_one = choosers_.size() == 1 && choosers_[0].cells.dtype() == DType::boolean;
  return is_one ? &choosers_[0].cells : nullptr;
}

Array Selection::checked_positions(const Chooser& chooser) const {
  const auto& [cells, axis, extent] = chooser;
  if (cells.dtype() == DType::boolean) {
    const Handle flags = to_column(open(operation_, cells));
    Handle found =
        call(operation_, {&flags}, Start::at_once, [&] { return array::indices_of_flags(flags); });
    const Shape shape{rows(found)};
    return wrap(operation_, from_matrix(std::move(found), shape, {0}, {}));
  }
  const Array positions = cells.cast(DType::int64);
  const std::shared_ptr<Node>& node = matrix_in(operation_, positions).node;
  if (cells.size() == 0 || is_known_below(node, extent)) return positions;
  const Array least = min(cells);
  const Array most = max(cells);
  // Both go to the host together.
  const auto ends = stack({least, most}).cast(DType::int64).to_vector<Index>();
  const bool has_wrapped = cells.dtype() == DType::uint64 && ends[1] < 0;
  if (ends[0] < -extent || ends[1] >= extent || has_wrapped) {
    const Index stray = ends[0] < -extent && !has_wrapped ? ends[0] : ends[1];
    throw ArgumentError{fmt::format(
        "{}: an index array names position {} of axis {}, which has {} cells", operation_,
        has_wrapped ? fmt::to_string(static_cast<std::uint64_t>(stray)) : fmt::to_string(stray),
        axis, extent)};
  }
  if (ends[0] < 0) return where(positions < 0, positions + extent, positions);
  // The next use then need not wait. Nothing is known of cells in gaps.
  const Dimensions axes = open(operation_, positions).axes;
  if (!node->frozen() && std::ranges::none_of(axes, is_broadcast) &&
      node->layout().cells() == positions.size()) {
    node->note_indices_below(ends[1] + 1);
  }
  return positions;
}

Array Selection::positions() const {
  Array numbers;
  for (const Chooser& chooser : choosers_) {
    Array own = checked_positions(chooser);
    const bool is_first = &chooser == choosers_.data();
    if (!is_first && !common_shape(numbers.shape(), own.shape())) {
      throw ShapeError{fmt::format("{}: index arrays of the shapes {} and {} do not broadcast",
                                   operation_, text_of(numbers.shape()), text_of(own.shape()))};
    }
    numbers = is_first ? std::move(own) : std::move(numbers) * chooser.extent + std::move(own);
  }
  return numbers;
}

Selection::Outline Selection::outline(const Shape& positions) const {
  Outline result{extents_of(region_.shape(), other_axes()), {}, {}};
  result.shape.insert(result.shape.begin() + place_, positions.begin(), positions.end());
  checked_size(operation_, result.shape);
  result.listed = axes_between(place_, place_ + static_cast<int>(positions.size()));
  result.others = axes_besides(result.listed, static_cast<int>(result.shape.size()));
  return result;
}

}  // namespace spillway::runtime::nd
