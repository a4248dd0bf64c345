// The reference's operations that only choose cells, or put them in other places.
#include <algorithm>
#include <tuple>
#include <utility>

#include "tests/nd/random_reference.hpp"

namespace spillway::test::host {
namespace {

/// One coordinate for each axis.
using Point = std::vector<Index>;

HostArray by_points(DType type, const Shape& shape, const std::function<Cell(const Point&)>& cell) {
  HostArray result;
  result.type = type;
  result.shape = shape;
  result.cells.resize(size_of(shape));
  Point point(shape.size());
  for (Cell& one : result.cells) {
    one = cell(point);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      if (++point[axis] < shape[axis]) break;
      point[axis] = 0;
    }
  }
  return result;
}

/// The cell at the last coordinates of `point`, with broadcasting.
Cell cell_at(const HostArray& x, const Point& point) {
  const std::size_t skipped = point.size() - x.shape.size();
  Index position = 0;
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis) {
    position = position * x.shape[axis] + (x.shape[axis] == 1 ? 0 : point[skipped + axis]);
  }
  return x.cells.at(position);
}

/// `source` changes a point of the result into one of `x`.
HostArray moved(const HostArray& x, const Shape& shape, const std::function<void(Point&)>& source) {
  Point from;
  return by_points(x.type, shape, [&](const Point& point) {
    from = point;
    source(from);
    return cell_at(x, from);
  });
}

HostArray flattened(const HostArray& x) { return reshape(x, {x.size()}); }

/// The same positions, counted from the start of an axis.
HostArray from_start(const HostArray& positions, Index extent) {
  if (is_real(positions.type) || positions.type == DType::boolean)
    throw ArgumentError("no integers");
  return {DType::int64, positions.shape, [&](Index i) {
            const Cell position = positions.cells[i] + (positions.cells[i] < 0 ? extent : 0);
            if (position >= 0 && position < extent) return position;
            if (positions.is_number) throw ShapeError("no such position");
            throw ArgumentError("no such position");
          }};
}

std::vector<Index> positions_in(const Slice& slice, Index extent) {
  if (slice.step == 0) throw ArgumentError("a step of 0");
  const bool rises = slice.step > 0;
  const Index low = rises ? 0 : -1;
  const auto clipped = [&](Index end) {
    return std::clamp(end < 0 ? end + extent : end, low, low + extent);
  };
  const Index start = slice.start ? clipped(*slice.start) : rises ? 0 : extent - 1;
  const Index stop = slice.stop ? clipped(*slice.stop) : rises ? extent : -1;
  std::vector<Index> positions;
  for (Whole i = start; rises ? i < stop : i > stop; i += slice.step) {
    positions.push_back(static_cast<Index>(i));
  }
  return positions;
}

HostArray triangle(const HostArray& x, const std::function<bool(Index)>& keeps_diagonal) {
  if (x.ndim() < 2) throw ShapeError("too few axes");
  return by_points(x.type, x.shape, [&](const Point& point) {
    return keeps_diagonal(point.back() - point[point.size() - 2]) ? cell_at(x, point) : 0;
  });
}

}  // namespace

std::vector<bool> marks_of(const Axes& chosen, int ndim) {
  std::vector<bool> marks(ndim, !chosen.list);
  for (const int axis : chosen.list.value_or(std::vector<int>{})) {
    if (marks[axis_among(axis, ndim)]) throw ShapeError("named twice");
    marks[axis_among(axis, ndim)] = true;
  }
  return marks;
}

HostArray reshape(HostArray x, Shape shape) {
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    if (size_of(shape) == 0) throw ShapeError("any extent would do");
    *open = x.size() / size_of(shape);
  }
  if (size_of(shape) != x.size()) throw ShapeError("another size");
  x.shape = std::move(shape);
  return x;
}

HostArray permute_dims(const HostArray& x, const std::vector<int>& order) {
  if (marks_of(order, x.ndim()) != marks_of(all_axes, x.ndim())) throw ShapeError("too few axes");
  Shape shape;
  for (const int axis : order) shape.push_back(x.extent(axis));
  Point from(order.size());
  const auto permuted = [&](const HostArray& cells) {
    return by_points(x.type, shape, [&](const Point& point) {
      for (std::size_t i = 0; i < order.size(); ++i) from[x.axis(order[i])] = point[i];
      return cell_at(cells, from);
    });
  };
  HostArray result = permuted(x);
  if (!x.is_exact()) {
    HostArray highs = x;
    highs.cells = x.highs;
    result.highs = permuted(highs).cells;
  }
  return result;
}

HostArray moveaxis(const HostArray& x, const Axes& from, const Axes& to) {
  std::ignore = marks_of(to, x.ndim());
  if (from.list->size() != to.list->size()) throw ShapeError("other counts");
  std::vector<int> order(x.shape.size(), -1);
  for (std::size_t i = 0; i < from.list->size(); ++i) {
    order[x.axis(to.list->at(i))] = x.axis(from.list->at(i));
  }
  for (int axis = 0; axis < x.ndim(); ++axis) {
    if (!marks_of(from, x.ndim())[axis]) *std::ranges::find(order, -1) = axis;
  }
  return permute_dims(x, order);
}

HostArray matrix_transpose(const HostArray& x) { return moveaxis(x, -1, -2); }

HostArray expand_dims(const HostArray& x, const Axes& chosen) {
  Shape shape;
  int next = 0;
  for (const bool is_new : marks_of(chosen, x.ndim() + static_cast<int>(chosen.list->size()))) {
    shape.push_back(is_new ? 1 : x.shape[next++]);
  }
  return reshape(x, shape);
}

HostArray squeeze(const HostArray& x, const Axes& chosen) {
  const std::vector<bool> marks = marks_of(chosen, x.ndim());
  Shape shape;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const bool is_chosen = marks[axis];
    if (is_chosen && chosen.list && x.shape[axis] != 1) throw ShapeError("not one cell");
    if (!is_chosen || x.shape[axis] != 1) shape.push_back(x.shape[axis]);
  }
  return reshape(x, shape);
}

Shape common_shape(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return common_shape(b, a);
  Shape shape = a;
  for (std::size_t i = 0; i < b.size(); ++i) {
    Index& extent = shape[a.size() - b.size() + i];
    if (extent != b[i] && extent != 1 && b[i] != 1) throw ShapeError("no broadcast");
    if (extent == 1) extent = b[i];
  }
  return shape;
}

HostArray broadcast_to(const HostArray& x, const Shape& shape) {
  if (x.shape == shape) return x;
  if (common_shape(x.shape, shape) != shape) throw ShapeError("no broadcast");
  return by_points(x.type, shape, [&](const Point& point) { return cell_at(x, point); });
}

Arrays broadcast_arrays(Arrays arrays) {
  Shape shape;
  for (const HostArray& x : arrays) shape = common_shape(shape, x.shape);
  for (HostArray& x : arrays) x = broadcast_to(x, shape);
  return arrays;
}

HostArray concat(Arrays parts, std::optional<int> axis) {
  // Real types go first: `int8`, `uint8` and `float16` give `float16` in any order.
  DType type = DType::boolean;
  for (const HostArray& part : parts) type = is_real(part.type) ? promoted(type, part.type) : type;
  for (const HostArray& part : parts) type = promoted(type, part.type);
  for (HostArray& part : parts) part = cast(axis ? part : flattened(part), type);
  const int along = parts[0].axis(axis.value_or(0));
  Shape shape = parts[0].shape;
  shape[along] = 0;
  for (const HostArray& part : parts) {
    Shape others = part.shape;
    others[part.axis(along)] = shape[along];
    if (others != shape) throw ShapeError("other extents");
    shape[along] += part.shape[along];
  }
  Point from;
  return by_points(type, shape, [&](const Point& point) {
    from = point;
    auto part = parts.begin();
    for (; from[along] >= part->shape[along]; ++part) from[along] -= part->shape[along];
    return cell_at(*part, from);
  });
}

HostArray stack(Arrays parts, int axis) {
  for (HostArray& part : parts) part = expand_dims(part, axis);
  return concat(std::move(parts), axis);
}

Arrays unstack(const HostArray& x, int axis) {
  Arrays parts;
  for (Index i = 0; i < x.extent(axis); ++i) parts.push_back(take(x, HostArray(i), axis));
  return parts;
}

HostArray flip(const HostArray& x, const Axes& chosen) {
  const std::vector<bool> marks = marks_of(chosen, x.ndim());
  return moved(x, x.shape, [&](Point& point) {
    for (int axis = 0; axis < x.ndim(); ++axis) {
      if (marks[axis]) point[axis] = x.shape[axis] - 1 - point[axis];
    }
  });
}

HostArray roll(const HostArray& x, const std::vector<Index>& shifts, const Axes& chosen) {
  if (!chosen.list) return reshape(roll(flattened(x), shifts, 0), x.shape);
  for (const int axis : *chosen.list) std::ignore = x.axis(axis);
  return moved(x, x.shape, [&](Point& point) {
    for (std::size_t i = 0; i < chosen.list->size(); ++i) {
      const int axis = x.axis(chosen.list->at(i));
      const Index extent = x.shape[axis];
      point[axis] = (point[axis] - shifts[i % shifts.size()] % extent + extent) % extent;
    }
  });
}

HostArray tile(const HostArray& x, std::vector<Index> counts) {
  if (std::ranges::any_of(counts, [](Index n) { return n < 0; })) throw ArgumentError("negative");
  Shape period = x.shape;
  while (period.size() < counts.size()) period.insert(period.begin(), 1);
  while (counts.size() < period.size()) counts.insert(counts.begin(), 1);
  Shape shape = period;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) shape[axis] *= counts[axis];
  return moved(x, shape, [&](Point& point) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) point[axis] %= period[axis];
  });
}

HostArray repeat(const HostArray& x, const HostArray& counts, std::optional<int> axis) {
  if (!axis) return repeat(flattened(x), counts, 0);
  HostArray positions;
  positions.type = DType::int64;
  std::ignore = x.axis(*axis);
  if (std::ranges::any_of(counts.cells, [](Cell n) { return n < 0; }))
    throw ArgumentError("negative");
  for (Index i = 0; i < x.extent(*axis); ++i) {
    positions.cells.insert(positions.cells.end(), static_cast<std::size_t>(cell_at(counts, {i})),
                           static_cast<Cell>(i));
  }
  return take(x, flattened(positions), axis);
}

HostArray tril(const HostArray& x, Index diagonal) {
  return triangle(x, [&](Index number) { return number <= diagonal; });
}

HostArray triu(const HostArray& x, Index diagonal) {
  return triangle(x, [&](Index number) { return number >= diagonal; });
}

HostArray diagonal(const HostArray& x, Index offset) {
  const Index top = std::max<Index>(-offset, 0);
  const Index left = std::max<Index>(offset, 0);
  const Index length = std::min(x.extent(-2) - top, x.extent(-1) - left);
  Shape shape(x.shape.begin(), x.shape.end() - 1);
  shape.back() = std::max<Index>(length, 0);
  return moved(x, shape, [&](Point& point) {
    point.push_back(point.back() + left);
    point[point.size() - 2] += top;
  });
}

Arrays meshgrid(Arrays vectors, GridOrder order) {
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    Shape shape(vectors.size(), 1);
    shape[order == GridOrder::xy && vectors.size() > 1 && i < 2 ? 1 - i : i] = vectors[i].size();
    vectors[i].shape = shape;
  }
  return broadcast_arrays(std::move(vectors));
}

HostArray take(const HostArray& x, const HostArray& positions, std::optional<int> axis) {
  if (!axis) return take(flattened(x), positions, 0);
  const int along = x.axis(*axis);
  Shape shape = x.shape;
  shape[along] = positions.size();
  const HostArray places = from_start(positions, x.shape[along]);
  const HostArray taken = moved(x, shape, [&](Point& point) {
    point[along] = static_cast<Index>(places.cells[point[along]]);
  });
  shape.insert(shape.erase(shape.begin() + along), positions.shape.begin(), positions.shape.end());
  return reshape(taken, shape);
}

HostArray take_along_axis(const HostArray& x, const HostArray& positions, int axis) {
  const int along = x.axis(axis);
  Shape others = x.shape;
  others[along] = 1;
  const HostArray places = from_start(positions, x.shape[along]);
  return moved(x, common_shape(others, positions.shape),
               [&](Point& point) { point[along] = static_cast<Index>(cell_at(places, point)); });
}

Arrays nonzero(const HostArray& x) {
  if (x.ndim() == 0) throw ShapeError("too few axes");
  Arrays result;
  for (int axis = 0; axis < x.ndim(); ++axis) {
    const HostArray coordinates = by_points(
        DType::int64, x.shape, [&](const Point& point) { return static_cast<Cell>(point[axis]); });
    HostArray found;
    found.type = DType::int64;
    for (Index i = 0; i < x.size(); ++i) {
      if (x.cells[i] != 0) found.cells.push_back(coordinates.cells[i]);
    }
    result.push_back(flattened(found));
  }
  return result;
}

HostArray chosen_positions(const Shape& shape, const std::vector<Subscript>& list,
                           const Arrays& arrays) {
  const auto stride = [&](int axis) {
    return size_of(Shape(shape.begin() + axis + 1, shape.end()));
  };
  int spare_axes = static_cast<int>(shape.size());
  for (const HostArray& x : arrays) spare_axes -= x.type == DType::boolean ? x.ndim() : 1;
  for (const Subscript& one : list) {
    if (std::holds_alternative<Index>(one.value) || std::holds_alternative<Slice>(one.value)) {
      --spare_axes;
    }
  }
  if (spare_axes < 0) throw ShapeError("too many subscripts");

  // A position is the sum of an offset for each plain axis, and one for all arrays and numbers.
  std::vector<std::vector<Index>> plain;
  HostArray picked(DType::int64, {}, [](Index) { return 0; });
  std::vector<std::size_t> picking;  // the places in `list` of arrays and numbers
  std::size_t plain_before = 0;
  int axis = 0;
  const auto add_slice = [&](const Slice& slice) {
    plain.push_back(positions_in(slice, shape.at(axis)));
    for (Index& offset : plain.back()) offset *= stride(axis);
    ++axis;
  };
  const auto add_positions = [&](const HostArray& positions) {
    const HostArray places = from_start(positions, shape.at(axis));
    picked = call("add", picked, call("multiply", places, HostArray(stride(axis))));
    ++axis;
  };
  auto next_array = arrays.begin();
  for (std::size_t place = 0; place < list.size(); ++place) {
    const auto& one = list[place].value;
    if (const auto* slice = std::get_if<Slice>(&one)) {
      add_slice(*slice);
    } else if (std::holds_alternative<NewAxis>(one)) {
      plain.push_back({0});
    } else if (std::holds_alternative<Ellipsis>(one)) {
      for (int i = 0; i < spare_axes; ++i) add_slice({});
    } else {
      picking.push_back(place);
      plain_before = plain.size();
      const auto* number = std::get_if<Index>(&one);
      const HostArray x = number != nullptr ? HostArray(*number) : *next_array++;
      if (x.type != DType::boolean) {
        add_positions(x);
      } else if (x.ndim() == 0) {
        picked = call("add", picked, nonzero(flattened(x))[0]);
      } else {
        if (!std::equal(x.shape.begin(), x.shape.end(), shape.begin() + axis)) {
          throw ShapeError("the mask does not fit");
        }
        for (const HostArray& positions : nonzero(x)) add_positions(positions);
      }
    }
  }
  while (axis < std::ssize(shape)) add_slice({});

  if (!picking.empty() && picking.back() - picking.front() >= picking.size()) plain_before = 0;
  Shape extents;
  for (const std::vector<Index>& offsets : plain) extents.push_back(std::ssize(offsets));
  Shape result = extents;
  result.insert(result.begin() + plain_before, picked.shape.begin(), picked.shape.end());
  extents.insert(extents.begin() + plain_before, picked.size());
  plain.emplace(plain.begin() + plain_before, picked.cells.begin(), picked.cells.end());
  const auto position = [&](const Point& point) {
    Index total = 0;
    for (std::size_t i = 0; i < point.size(); ++i) total += plain[i][point[i]];
    return static_cast<Cell>(total);
  };
  return reshape(by_points(DType::int64, extents, position), result);
}

HostArray assignable(const HostArray& x, const HostArray& value) {
  if (facts(value.is_number ? promoted(x, value) : value.type).kind > facts(x.type).kind) {
    throw ArgumentError("a higher kind");
  }
  return cast(value, x.type);
}

HostArray assigned(HostArray x, const HostArray& positions, HostArray value) {
  while (value.ndim() > positions.ndim() && value.shape[0] == 1) value = squeeze(value, 0);
  value = broadcast_to(value, positions.shape);
  for (Index i = 0; i < positions.size(); ++i) {
    x.cells.at(static_cast<std::size_t>(positions.cells[i])) = value.cells[i];
  }
  return x;
}

}  // namespace spillway::test::host
