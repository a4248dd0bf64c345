#include "runtime/nd/regions.hpp"

#include <algorithm>
#include <utility>

#include "runtime/ops/array/regroup.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/slice.hpp"

namespace spillway::runtime::nd {
namespace {

Rect bounds_of(const Region& region) {
  return lattice_between(region.axes, region.axes, region.corner).bounds(&array::Pairing::from);
}

Handle part_of(Handle matrix, const Rect& rect) {
  return detail::slice(std::move(matrix), {rect.rows.begin, rect.rows.end},
                       {rect.cols.begin, rect.cols.end});
}

/// A column that is 1 for the positions along one side of a frame that are in no gap, if it has
/// any.
std::optional<Handle> flags_along(const EnginePtr& engine, Dimensions frame,
                                  Index Dimension::* side, Index length) {
  std::erase_if(frame, [&](const Dimension& axis) { return axis.*side == 0; });
  std::ranges::sort(frame, std::greater{}, side);
  std::optional<Handle> flags;
  Handle position = make_iota(engine, length);
  for (std::size_t i = 0; i < frame.size(); ++i) {
    const Index period = frame[i].*side;
    const Index used = i + 1 < frame.size() ? frame[i + 1].extent * frame[i + 1].*side : 1;
    position = apply(Operation::mod, std::move(position), index_number(engine, period));
    if (used >= period) continue;
    Handle is_used = apply(Operation::less, position, index_number(engine, used));
    flags = flags ? apply(Operation::bitwise_and, std::move(*flags), std::move(is_used)) : is_used;
  }
  return flags;
}

/// The rectangle around a region: `value`, but with the old cells in the gaps.
Handle with_old_gaps(const Handle& matrix, const Region& region, Handle value) {
  const Rect rect = bounds_of(region);
  const EnginePtr& engine = matrix.node->engine();
  if (auto flags = flags_along(engine, region.axes, &Dimension::rows, rect.rows.size())) {
    value = make_where(std::move(*flags), std::move(value), make_slice(matrix, rect));
  }
  if (auto flags = flags_along(engine, region.axes, &Dimension::cols, rect.cols.size())) {
    value =
        make_where(make_transpose(std::move(*flags)), std::move(value), make_slice(matrix, rect));
  }
  return value;
}

}  // namespace

Shaped cells_of(Handle matrix, const Region& region) {
  if (product_of(region.shape()) == 0) return {std::move(matrix), region.axes};
  const Rect rect = bounds_of(region);
  Handle part = part_of(std::move(matrix), rect);
  if (has_narrow_gaps(region.axes)) return {std::move(part), region.axes};
  Dimensions moving = region.axes;
  for (Dimension& axis : moving) {
    if (axis.rows == 0 && axis.cols == 0) axis.extent = 1;
  }
  const Dimensions frame = without_gaps(moving);
  const array::Move corner = region.corner.plus({-rect.rows.begin, -rect.cols.begin});
  Handle packed = call("slice", {&part}, [&] {
    return array::regroup(std::move(part), array::Copies(lattice_between(moving, frame, corner)));
  });
  return broadcast({std::move(packed), frame}, region.shape()).value();
}

void set_region(Handle& matrix, const Region& region, Shaped value) {
  if (value.size() == 0) return;
  const Rect rect = bounds_of(region);
  std::optional<Handle> filling;
  if (region.axes == without_gaps(region.axes)) {
    filling = placed_in(std::move(value), region.axes);
  } else if (auto view =
                 has_narrow_gaps(region.axes) ? view_in(value, region.axes) : std::nullopt) {
    value.matrix = {};
    filling = call("set", {&matrix, &*view},
                   [&] { return with_old_gaps(matrix, region, std::move(*view)); });
  } else {
    set_regions(matrix, region, std::move(value.matrix), value.axes, {array::Pairing{}});
    return;
  }
  detail::set(matrix, {rect.rows.begin, rect.rows.end}, {rect.cols.begin, rect.cols.end},
              std::move(*filling));
}

void set_regions(Handle& matrix, const Region& region, Handle source, const Dimensions& in_source,
                 std::vector<array::Pairing> shifts) {
  array::Lattice lattice = lattice_between(in_source, region.axes);
  lattice.first.to = region.corner;
  // It is assigned within the call, so that the old node does not count as held.
  std::ignore = call("set", {&matrix, &source}, [&] {
    return matrix =
               array::scatter(matrix, std::move(source), array::Copies(lattice, std::move(shifts)));
  });
}

}  // namespace spillway::runtime::nd
