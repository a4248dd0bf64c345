#include "runtime/nd/batches.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/nd/frames.hpp"
#include "runtime/ops/call.hpp"

namespace spillway::runtime::nd {
namespace {

using batch::Batch;
using batch::Item;

Dimensions frame_for(const Shape& batch_shape, const Item& item) {
  Dimensions frame =
      frame_of(batch_shape, axes_between(0, static_cast<int>(batch_shape.size())), {});
  for (Dimension& axis : frame) axis.rows *= item.pitch;
  frame.push_back({item.rows, item.down.rows, item.down.cols});
  frame.push_back({item.cols, item.across.rows, item.across.cols});
  for (Dimension& axis : frame) {
    if (axis.extent == 1) axis = {};
  }
  return frame;
}

/// As it lies if that will do, and otherwise regrouped.
Batch batch_of(Shaped cells, Shape batch_shape, bool may_be_flat) {
  const Index m = cells.axes.end()[-2].extent;
  const Index n = cells.axes.back().extent;
  cells = broadcast(std::move(cells), followed_by(batch_shape, {m, n})).value();
  const bool is_shared =
      std::all_of(cells.axes.begin(), cells.axes.end() - 2,
                  [](const Dimension& axis) { return axis.rows + axis.cols == 0; });
  if (is_shared) {
    cells.axes.erase(cells.axes.begin(), cells.axes.end() - 2);
    batch_shape.clear();
  }
  std::vector<Item> ways{{m, n, m, {1, 0}, {0, 1}}, {m, n, n, {0, 1}, {1, 0}}};
  if (may_be_flat) {
    ways.insert(ways.begin(), {{m, n, 1, {0, n}, {0, 1}}, {m, n, 1, {0, 1}, {0, m}}});
  }
  const auto found = std::ranges::find_if(ways, [&](const Item& way) {
    return view_in(cells, frame_for(batch_shape, way)).has_value();
  });
  Item item = found != ways.end() ? *found : ways[0];
  Handle matrix = spread_in(std::move(cells), frame_for(batch_shape, item));
  if (is_shared) item.pitch = 0;
  return {std::move(matrix), item};
}

}  // namespace

Shape batch_shape_of(const Array& array) {
  Shape shape = array.shape();
  shape.resize(std::max<std::size_t>(shape.size(), 2) - 2);
  return shape;
}

Shape followed_by(Shape shape, const Shape& more) {
  shape.insert(shape.end(), more.begin(), more.end());
  return shape;
}

void check_square(std::string_view operation, const Array& array) {
  check_ndim_at_least(operation, array, 2);
  if (array.extent(-2) == array.extent(-1)) return;
  throw ShapeError{
      fmt::format("{}: the matrices of {} are not square", operation, describe(array))};
}

Batches::Batches(const char* operation, Shape shape, std::vector<Array> operands)
    : operation_(operation), shape_(std::move(shape)), operands_(std::move(operands)) {}

std::vector<Batch> Batches::take(bool may_be_flat) {
  std::vector<Batch> batches;
  batches.reserve(operands_.size());
  for (Array& operand : operands_) {
    batches.push_back(batch_of(open(operation_, std::move(operand)), shape_, may_be_flat));
  }
  return batches;
}

Array Batches::array_of(Batch result) const {
  return wrap(operation_, {std::move(result.matrix), frame_for(shape_, result.item)});
}

std::vector<Array> Batches::together(
    const std::function<std::vector<Batch>(std::vector<Batch>)>& build) {
  std::vector<Batch> batches = take(true);
  const CallScope scope(operation_, {&batches.front().matrix, &batches.back().matrix});
  std::vector<Array> results;
  for (Batch& result : build(std::move(batches))) {
    CallScope::finish({&result.matrix, 1}, Start::when_needed);
    results.push_back(array_of(std::move(result)));
  }
  return results;
}

std::vector<Array> Batches::one_by_one(
    const std::function<std::vector<Handle>(std::vector<Handle>)>& build) {
  std::vector<Batch> batches = take(false);
  std::vector<std::vector<Handle>> stacks;
  for (Index place = 0; place < count(); ++place) {
    std::vector<Handle> matrices;
    {
      const CallScope scope(operation_, {&batches.front().matrix, &batches.back().matrix});
      for (const Batch& its : batches) matrices.push_back(batch::matrix_at(its, place));
    }
    if (place + 1 == count()) batches.clear();  // These would pass for the program's own.
    std::vector<Handle> made = build(std::move(matrices));
    stacks.resize(made.size());
    for (std::size_t i = 0; i < made.size(); ++i) stacks[i].push_back(std::move(made[i]));
  }
  std::vector<Array> results;
  for (std::vector<Handle>& parts : stacks) {
    const Item item{rows(parts[0]), cols(parts[0]), rows(parts[0]), {1, 0}, {0, 1}};
    results.push_back(array_of({detail::stack(std::move(parts), true), item}));
  }
  return results;
}

}  // namespace spillway::runtime::nd
