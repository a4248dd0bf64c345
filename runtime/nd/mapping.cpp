#include "runtime/nd/mapping.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "runtime/nd/frames.hpp"
#include "runtime/ops/call.hpp"

namespace spillway::runtime::nd {
namespace {

/// The cells that must be regrouped to bring them all into a frame. None can go into one with gaps.
double cost_in(const std::vector<Shaped>& operands, const Dimensions& frame) {
  const bool has_gaps = frame != without_gaps(frame);
  double cells = 0;
  for (const Shaped& operand : operands) {
    if (view_in(operand, frame)) continue;
    if (has_gaps) return std::numeric_limits<double>::infinity();
    const array::Move sides = sides_of(needed_part(operand.axes, frame));
    cells += static_cast<double>(sides.rows * sides.cols);
  }
  return cells;
}

/// That of an operand if it will do, so that a permuted array is worked on as it lies.
Dimensions choose_frame(const std::vector<Shaped>& operands, const Shape& shape) {
  std::vector<Dimensions> frames;
  for (const Shaped& operand : operands) {
    if (std::ranges::any_of(operand.axes, is_broadcast)) continue;
    if (cost_in(operands, operand.axes) == 0) return operand.axes;
    frames.push_back(without_gaps(operand.axes));
  }
  frames.push_back(usual_frame(shape));
  return *std::ranges::min_element(
      frames, {}, [&](const Dimensions& frame) { return cost_in(operands, frame); });
}

}  // namespace

Shape shape_of_all(const char* operation, const std::vector<Array>& operands) {
  std::optional<Shape> shape = Shape{};
  for (const Array& operand : operands) {
    check_together(operation, operands[0], operand);
    if (shape) shape = common_shape(*shape, operand.shape());
  }
  if (shape) return *shape;
  std::vector<std::string> shapes;
  shapes.reserve(operands.size());
  for (const Array& operand : operands) shapes.push_back(text_of(operand.shape()));
  throw ShapeError{
      fmt::format("{}: the shapes {} do not broadcast", operation, fmt::join(shapes, " and "))};
}

Array map_cells(const char* operation, std::vector<Array> operands,
                const std::function<Handle(std::vector<Handle>)>& build) {
  const Shape shape = shape_of_all(operation, operands);
  checked_size(operation, shape);
  // What no operand varies along is left out, and the result is broadcast along it in turn.
  std::vector<Shaped> cells;
  Shape varying(shape.size(), 1);
  for (Array& operand : operands) {
    cells.push_back(broadcast(open(operation, std::move(operand)), shape).value());
    for (std::size_t i = 0; i < shape.size(); ++i) {
      const Dimension& axis = cells.back().axes[i];
      if (axis.rows != 0 || axis.cols != 0 || shape[i] == 0) varying[i] = shape[i];
    }
  }
  for (Shaped& operand : cells) {
    for (std::size_t i = 0; i < shape.size(); ++i) operand.axes[i].extent = varying[i];
  }
  const Dimensions frame = choose_frame(cells, varying);
  std::vector<Handle> matrices;
  matrices.reserve(cells.size());
  for (Shaped& operand : cells) matrices.push_back(placed_in(std::move(operand), frame));
  Handle result =
      call(operation, addresses_of(matrices), [&] { return build(std::move(matrices)); });
  return wrap(operation, broadcast({std::move(result), frame}, shape).value());
}

}  // namespace spillway::runtime::nd
