#include <fmt/format.h>

#include <utility>

#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/frames.hpp"
#include "runtime/nd/subscripts.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

void check_positions(const char* operation, const Array& x, const Array& positions) {
  check_together(operation, x, positions);
  if (is_integer(positions.dtype())) return;
  throw ArgumentError{
      fmt::format("{}: the positions are {}, not integers", operation, describe(positions))};
}

/// 0, 1 and so on. Subscripts need not check them.
Array all_positions(const Array& beside, Index count) {
  Runtime owner = runtime_of(beside);
  Array positions = arange(owner, count);
  matrix_in("", positions).node->note_indices_below(count);
  return positions;
}

}  // namespace

Array take(Array x, Array positions, std::optional<int> axis) {
  check_positions("take", x, positions);
  if (!axis) x = reshape(std::move(x), {-1});
  return x[on_axis(checked_axis("take", axis.value_or(0), x.ndim()), std::move(positions))];
}

Array take_along_axis(const Array& x, const Array& positions, int axis) {
  constexpr const char* name = "take_along_axis";
  check_positions(name, x, positions);
  const int along = checked_axis(name, axis, x.ndim());
  Shape lines = x.shape();
  lines[along] = 1;
  if (positions.ndim() != x.ndim() || !common_shape(lines, positions.shape())) {
    throw ShapeError{fmt::format("{}: along axis {}, {} cannot give the positions in {}", name,
                                 along, describe(positions), describe(x))};
  }
  std::vector<Subscript> subscripts;
  subscripts.reserve(x.ndim());
  for (int other = 0; other < x.ndim(); ++other) {
    subscripts.emplace_back(other == along ? positions
                                           : expand_dims(all_positions(x, x.extent(other)),
                                                         axes_besides({other}, x.ndim())));
  }
  return x[subscripts];
}

std::vector<Array> nonzero(const Array& x) {
  check_ndim_at_least("nonzero", x, 1);
  const Shape shape = x.shape();
  const Array numbers = all_positions(x, x.size())[reshape(x.cast(DType::boolean), {-1})];
  std::vector<Array> positions(shape.size());
  Index step = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; step *= shape[axis]) {
    const Array outer = step == 1 ? numbers : floor_div(numbers, step);
    positions[axis] = axis == 0 ? outer : mod(outer, shape[axis]);
  }
  return positions;
}

}  // namespace spillway
