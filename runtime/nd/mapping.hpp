// Functions of cells: the operands are brought into one frame, where they are matrices.
#pragma once

#include <functional>
#include <vector>

#include "runtime/nd/shaped.hpp"

namespace spillway::runtime::nd {

/// @throws ShapeError unless they broadcast together.
Shape shape_of_all(const char* operation, const std::vector<Array>& operands);

/// `build` gets matrices that broadcast together. @throws ShapeError unless the arrays do.
[[nodiscard]] Array map_cells(const char* operation, std::vector<Array> operands,
                              const std::function<Handle(std::vector<Handle>)>& build);

/// Moves from its arguments, which a list in braces would copy, and so go on holding.
template <class... Arrays>
[[nodiscard]] std::vector<Array> list_of_arrays(Arrays... arrays) {
  std::vector<Array> list;
  list.reserve(sizeof...(arrays));
  (list.push_back(std::move(arrays)), ...);
  return list;
}

}  // namespace spillway::runtime::nd
