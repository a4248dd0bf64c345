// Reading and assigning by subscripts.
#pragma once

#include <vector>

#include "runtime/nd/shaped.hpp"

namespace spillway::runtime::nd {

[[nodiscard]] Array select(const Array& array, const Subscripts& subscripts);
void assign(Array& array, const Subscripts& subscripts, ArrayOrScalar value);

/// @throws ArgumentError if `value` is of a higher kind.
void check_assignable(std::string_view operation, const Array& array, const Array& value);

/// Subscripts that leave the axes before that one whole.
[[nodiscard]] inline std::vector<Subscript> on_axis(int axis, Subscript subscript) {
  std::vector<Subscript> subscripts(axis, all);
  subscripts.push_back(std::move(subscript));
  return subscripts;
}

}  // namespace spillway::runtime::nd
