#pragma once

#include <cstdint>
#include <optional>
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

  /// The part of `domain` that needs some of the matrix's cells, or more.
  [[nodiscard]] Rect readers_of(const Rect& cells, Rect domain) const {
    for (const auto& [axis, span] : {std::pair(row, cells.rows), std::pair(col, cells.cols)}) {
      if (axis.follows == Follows::nothing) continue;
      Span& side = axis.follows == Follows::rows ? domain.rows : domain.cols;
      side = side.overlap(span.shifted(-axis.offset));
    }
    return domain;
  }

  /// Turns strides along the matrix's axes into strides along the domain's.
  [[nodiscard]] kernels::Strides along_domain(const kernels::Strides& strides) const {
    const auto along = [&](Follows what) {
      return row.follows == what ? strides.row : col.follows == what ? strides.col : 0;
    };
    return {strides.offset, along(Follows::rows), along(Follows::cols)};
  }

  bool operator==(const View&) const = default;
};

/// What a shard of a sweep reads of one matrix.
struct Window {
  View view{};
  /// Along the view's axes that follow nothing it may read any cells, not just one.
  bool is_wide = false;
  std::optional<Rect> part{};  ///< Of the domain, if only shards that meet this read it.
  /// Cleared if the tasks depend on which blocks are the same, and so cannot be replayed on others.
  bool replays = true;

  /// The rows of its own part, all of each.
  static Window of_rows() { return {{{View::Follows::rows}, {}}, true}; }
  static Window of_all() { return {{{}, {}}, true}; }
  [[nodiscard]] Window transposed() const { return {view.transposed(), is_wide, part, replays}; }
};

}  // namespace spillway::runtime
