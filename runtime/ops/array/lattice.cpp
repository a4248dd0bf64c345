#include "runtime/ops/array/lattice.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <utility>

namespace spillway::runtime::array {
namespace {

using Side = Index Move::*;

Span reach_of(const Lattice& lattice, End end, Side side) {
  Span reach = Span{0, 1}.shifted(lattice.first.*end.*side);
  for (const auto& [extent, step] : lattice.axes) {
    const Index length = (extent - 1) * (step.*end.*side);
    (length < 0 ? reach.begin : reach.end) += length;
  }
  return reach;
}

void advance(Pairing& cell, const Pairing& step, Index count) {
  cell = {cell.from.plus(step.from.times(count)), cell.to.plus(step.to.times(count))};
}

void reverse(Lattice& lattice, std::size_t axis) {
  auto& [extent, step] = lattice.axes[axis];
  advance(lattice.first, step, extent - 1);
  step = {step.from.times(-1), step.to.times(-1)};
}

/// Cuts it across the axis with the longest step. The layers that lie wholly in `span` stay
/// together, and each that lies partly in it is cut in turn.
void clip(Lattice lattice, End end, Side side, Span span, std::vector<Lattice>& parts) {
  const Span reach = reach_of(lattice, end, side);
  if (reach.overlap(span).size() <= 0) return;
  if (reach.overlap(span) == reach) return parts.push_back(std::move(lattice));
  const auto length_of = [&](const Lattice::Axis& axis) {
    return axis.extent > 1 ? std::abs(axis.step.*end.*side) : 0;
  };
  const auto outer = static_cast<std::size_t>(
      std::ranges::max_element(lattice.axes, {}, length_of) - lattice.axes.begin());
  if (lattice.axes[outer].step.*end.*side < 0) reverse(lattice, outer);
  const Index count = lattice.axes[outer].extent;
  const Index step = length_of(lattice.axes[outer]);
  const Index thickness = reach.size() - (count - 1) * step;
  const auto layers_before = [&](Index position) {
    return std::min(count, (std::max<Index>(position - reach.begin, 0) + step - 1) / step);
  };
  const Span meeting{layers_before(span.begin - thickness + 1), layers_before(span.end)};
  const Span inside{layers_before(span.begin), layers_before(span.end - thickness + 1)};
  for (Index layer = meeting.begin; layer < meeting.end;) {
    const Index taken = layer == inside.begin ? std::max<Index>(inside.size(), 1) : 1;
    Lattice part = lattice;
    advance(part.first, part.axes[outer].step, layer);
    part.axes[outer].extent = taken;
    clip(std::move(part), end, side, span, parts);
    layer += taken;
  }
}

Rect moved(const Rect& rect, Move move) {
  return {rect.rows.shifted(move.rows), rect.cols.shifted(move.cols)};
}

Index rows_down(const Pairing& shift) { return shift.to.rows; }

}  // namespace

Index Lattice::cells() const {
  Index count = 1;
  for (const Axis& axis : axes) count *= axis.extent;
  return count;
}

Rect Lattice::bounds(End end) const {
  return {reach_of(*this, end, &Move::rows), reach_of(*this, end, &Move::cols)};
}

std::vector<Lattice> Lattice::within(End end, const Rect& rect) const {
  std::vector<Lattice> bands;
  clip(*this, end, &Move::rows, rect.rows, bands);
  std::vector<Lattice> parts;
  for (Lattice& band : bands) clip(std::move(band), end, &Move::cols, rect.cols, parts);
  return parts;
}

Lattice Lattice::simplified() const {
  Lattice forwards = *this;
  std::erase_if(forwards.axes, [](const Axis& axis) { return axis.extent == 1; });
  for (std::size_t i = 0; i < forwards.axes.size(); ++i) {
    const Move step = forwards.axes[i].step.to;
    if (step.rows < 0 || step.cols < 0) reverse(forwards, i);
  }
  std::ranges::sort(forwards.axes, std::greater{}, [](const Axis& axis) {
    return std::pair(axis.step.to.rows, axis.step.to.cols);
  });
  Lattice merged{forwards.first};
  for (const Axis& axis : forwards.axes) {
    Axis* outer = merged.axes.empty() ? nullptr : &merged.axes.back();
    if (outer != nullptr && outer->step.from == axis.step.from.times(axis.extent) &&
        outer->step.to == axis.step.to.times(axis.extent)) {
      *outer = {outer->extent * axis.extent, axis.step};
    } else {
      merged.axes.push_back(axis);
    }
  }
  return merged;
}

void Lattice::transpose(End end) {
  first.*end = (first.*end).transposed();
  for (Axis& axis : axes) axis.step.*end = (axis.step.*end).transposed();
}

Copies::Copies(const Lattice& lattice, std::vector<Pairing> shifts)
    : lattice_(lattice.simplified()), shifts_(std::move(shifts)) {
  std::ranges::sort(shifts_, {},
                    [](const Pairing& shift) { return std::pair(shift.to.rows, shift.to.cols); });
}

void Copies::transpose(End end) {
  lattice_.transpose(end);
  for (Pairing& shift : shifts_) shift.*end = (shift.*end).transposed();
  *this = Copies(lattice_, std::move(shifts_));
}

Rect Copies::bounds(End end) const {
  const Rect one = lattice_.bounds(end);
  const auto reach = [&](Span span, Side side) {
    const auto [low, high] =
        std::ranges::minmax(shifts_, {}, [&](const Pairing& shift) { return shift.*end.*side; });
    return Span{span.begin + low.*end.*side, span.end + high.*end.*side};
  };
  return {reach(one.rows, &Move::rows), reach(one.cols, &Move::cols)};
}

std::vector<Lattice> Copies::within(End end, const Rect& rect) const {
  const Rect one = lattice_.bounds(end);
  std::span<const Pairing> near = shifts_;
  if (end == &Pairing::to) {
    near = {std::ranges::upper_bound(near, rect.rows.begin - one.rows.end, {}, rows_down),
            std::ranges::lower_bound(near, rect.rows.end - one.rows.begin, {}, rows_down)};
  }
  std::vector<Lattice> parts;
  for (const Pairing& shift : near) {
    const Rect its = moved(one, shift.*end);
    if (its.rows.overlap(rect.rows).size() <= 0 || its.cols.overlap(rect.cols).size() <= 0)
      continue;
    Lattice copy = lattice_;
    advance(copy.first, shift, 1);
    for (Lattice& part : copy.within(end, rect)) parts.push_back(std::move(part));
  }
  return parts;
}

}  // namespace spillway::runtime::array
