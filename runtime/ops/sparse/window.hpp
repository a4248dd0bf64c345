#pragma once

#include <optional>

#include "runtime/graph/sparse_layout.hpp"
#include "runtime/graph/view.hpp"

namespace spillway::runtime::sparse {

/// The entries of a tile that `view` puts in `rect` of another matrix; nothing if there can be
/// none.
inline std::optional<kernels::sparse::Window> window_of(const SparseTile& tile, const View& view,
                                                        const Rect& rect) {
  using Follows = View::Follows;
  if (view.of(tile.rect).overlap(rect).empty()) return std::nullopt;
  Span rows = tile.rect.rows;
  if (view.row.follows == Follows::rows) rows = rows.overlap(rect.rows.shifted(-view.row.offset));
  if (view.col.follows == Follows::rows) rows = rows.overlap(rect.cols.shifted(-view.col.offset));
  rows = rows.shifted(-tile.rect.rows.begin);
  const auto linear = [](const View::Axis& axis) {
    return kernels::sparse::Linear{axis.follows == Follows::rows ? 1 : 0,
                                   axis.follows == Follows::cols ? 1 : 0, axis.offset};
  };
  return {{tile.shape(), rows.begin, rows.end, linear(view.row), linear(view.col), box_of(rect)}};
}

}  // namespace spillway::runtime::sparse
