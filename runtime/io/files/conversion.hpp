// Cells of one element type as those of another, unless it cannot hold them. Reals may be rounded.
#pragma once

#include <cstddef>

#include "runtime/io/files/numbers.hpp"

namespace spillway::files {

/// The first cell of a run that the wanted type cannot hold, if `parsed` says there is one.
struct Misfit {
  Parsed parsed = Parsed::number;
  Index position = 0;
};

class Conversion {
 public:
  Conversion(ElementType from, ElementType to);

  /// The results lie `step_bytes` apart. Any byte but 0 is a true `bool`.
  [[nodiscard]] Misfit operator()(const std::byte* from, Index count, std::byte* to,
                                  Index step_bytes) const;

 private:
  using Loop = Misfit (*)(const std::byte* from, Index count, std::byte* to, Index step_bytes);

  Index from_bytes_;
  Loop widen_ = nullptr;  ///< To 64 bits first, so that not every pair of types needs a loop.
  Loop finish_ = nullptr;
};

[[nodiscard]] inline Parsed convert_cell(ElementType from_type, const std::byte* from,
                                         ElementType to_type, std::byte* to) {
  return Conversion(from_type, to_type)(from, 1, to, 0).parsed;
}

}  // namespace spillway::files
