// The cells that numbers and slices choose: a corner of an array's matrix, and steps from there.
#pragma once

#include "runtime/nd/frames.hpp"

namespace spillway::runtime::nd {

/// Its steps may be negative.
struct Region {
  array::Move corner{};
  Dimensions axes{};

  [[nodiscard]] Shape shape() const { return extents_of(axes); }
};

/// It stays a part of the same matrix, unless it runs backwards or has wide gaps.
[[nodiscard]] Shaped cells_of(Handle matrix, const Region& region);

/// Changes a region of a matrix, in place where nothing else needs its blocks. No axis of the
/// region is broadcast, and `value` has its shape.
void set_region(Handle& matrix, const Region& region, Shaped value);

/// The same for several regions that differ only in their corners, and share no cell. Each shift
/// moves the region, and with it the place in the value's matrix from which its cells come.
void set_regions(Handle& matrix, const Region& region, Handle source, const Dimensions& in_source,
                 std::vector<array::Pairing> shifts);

}  // namespace spillway::runtime::nd
