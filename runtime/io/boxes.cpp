#include "runtime/io/boxes.hpp"

namespace spillway::runtime {
namespace {

/// The largest box that starts at the first of some cells in row-major order, and ends by the last.
ArrayBox first_box(const std::vector<Index>& shape, Span cells) {
  ArrayBox box{shape, std::vector<Index>(shape.size(), 1)};
  Index position = cells.begin;
  Index left = cells.size();
  for (std::size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    box.start[axis] = position % shape[axis];
    box.extent[axis] = std::min(left, shape[axis] - box.start[axis]);
    left = box.extent[axis] == shape[axis] ? left / shape[axis] : 1;
  }
  return box;
}

}  // namespace

int Folding::inner_axis() const {
  int axis = static_cast<int>(shape.size()) - 1;
  while (axis >= 0 && shape[axis] == 1) --axis;
  return axis;
}

std::vector<ArrayBox> Folding::boxes_of(const Rect& rect) const {
  std::vector<ArrayBox> boxes;
  if (rect.empty()) return boxes;
  const int across = inner_axis();
  std::vector<Index> down = shape;
  if (cols > 1) down[across] = 1;
  for (Span left = rect.rows; left.size() > 0;) {
    ArrayBox& box = boxes.emplace_back(first_box(down, left));
    left.begin += box.size();
    if (cols == 1) continue;
    box.start[across] = rect.cols.begin;
    box.extent[across] = rect.cols.size();
  }
  return boxes;
}

}  // namespace spillway::runtime
