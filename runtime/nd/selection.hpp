// What a list of subscripts chooses from an array, as NumPy reads it.
#pragma once

#include <vector>

#include "runtime/nd/regions.hpp"

namespace spillway::runtime::nd {

class Selection {
 public:
  /// It has the errors of `Array::operator[]`, but does not look at the cells of any subscript.
  Selection(const char* operation, const Shaped& cells, const Subscripts& subscripts);

  /// What numbers and slices choose. The axes that arrays choose from are whole.
  [[nodiscard]] const Region& region() const { return region_; }
  /// Those axes of the region, and the rest.
  [[nodiscard]] const AxisList& listed_axes() const { return listed_; }
  [[nodiscard]] AxisList other_axes() const;
  /// Set if one mask is the only array.
  [[nodiscard]] const Array* only_mask() const;

  /// Each chosen position's number in the row-major order of the listed axes. It waits to check
  /// them.
  [[nodiscard]] Array positions() const;

  /// The result, for positions of some shape: its extents, and which of its axes are theirs.
  struct Outline {
    Shape shape;
    AxisList listed, others;
  };
  [[nodiscard]] Outline outline(const Shape& positions) const;

 private:
  struct Chooser {
    Array cells;
    int axis;      ///< The first that it takes, for messages.
    Index extent;  ///< Of all that it takes, together.
  };

  void add_position(const Dimension& axis, Index position, int number);
  void add_slice(const Dimension& axis, const spillway::Slice& slice);
  /// Returns how many axes it takes.
  int add_array(const Shaped& cells, int first, const Array& array);
  [[nodiscard]] Array checked_positions(const Chooser& chooser) const;

  const char* operation_;
  Region region_;
  AxisList listed_;
  std::vector<Chooser> choosers_;
  int place_ = 0;  ///< Of the positions' axes in the result.
};

}  // namespace spillway::runtime::nd
