#pragma once

#include <cstdint>
#include <utility>

#include "kernels/strides.hpp"
#include "runtime/graph/layout.hpp"

namespace spillway::runtime {

/// Which cell of a matrix belongs to each cell of a domain. Slices, transposes and broadcasts all
/// come down to this.
struct View {
  enum class Follows : std::uint8_t { nothing, rows, cols };

  struct Axis {
    Follows follows = Follows::nothing;
    Index offset = 0;

    [[nodiscard]] Span of(const Rect& domain) const {
      if (follows == Follows::nothing) return {offset, offset + 1};
      return (follows == Follows::rows ? domain.rows : domain.cols).shifted(offset);
    }
    bool operator==(const Axis&) const = default;
  };

  Axis row{Follows::rows};
  Axis col{Follows::cols};

  [[nodiscard]] bool follows(Follows what) const {
    return row.follows == what || col.follows == what;
  }
  [[nodiscard]] View transposed() const { return {col, row}; }

  /// The view of an operand that is broadcast along its extents of 1.
  [[nodiscard]] View broadcast_from(const Layout& operand) const {
    return {operand.rows.extent() == 1 ? Axis{} : row, operand.cols.extent() == 1 ? Axis{} : col};
  }

  /// The cells of the matrix that part of the domain needs.
  [[nodiscard]] Rect of(const Rect& domain) const { return {row.of(domain), col.of(domain)}; }

  /// Turns strides along the matrix's axes into strides along the domain's.
  [[nodiscard]] kernels::Strides along_domain(const kernels::Strides& strides) const {
    const auto along = [&](Follows what) {
      return row.follows == what ? strides.row : col.follows == what ? strides.col : 0;
    };
    return {strides.offset, along(Follows::rows), along(Follows::cols)};
  }

  bool operator==(const View&) const = default;
};

}  // namespace spillway::runtime
