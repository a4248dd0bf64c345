// Views, and cells in other places.
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {

void bind_shaping(nb::module_& module) {
  const auto any = nb::arg();
  const auto optional = nb::arg().none();
  module.def("permuted",
             [](const View& x, const std::vector<int>& order) { return x.permuted(order); });
  module.def("broadcast", [](const View& x, const Shape& shape) { return x.broadcast(shape); });
  module.def(
      "reshaped", [](const View& x, const Shape& shape) { return x.reshaped(shape); }, unlocked);
  module.def(
      "reshape", [](Array x, Shape shape) { return View(reshape(std::move(x), std::move(shape))); },
      unlocked);
  module.def("share_cells", [](const View& a, const View& b) { return a.shares_cells_with(b); });
  module.def("broadcast_shapes", broadcast_shapes);
  module.def(
      "concat",
      [](const std::vector<View>& parts, std::optional<int> axis) {
        return concat(read_all(parts), axis);
      },
      unlocked, any, optional);
  module.def(
      "stack",
      [](const std::vector<View>& parts, int axis) { return stack(read_all(parts), axis); },
      unlocked);
  module.def(
      "roll",
      [](Array x, const std::vector<Index>& shifts, std::optional<std::vector<int>> axes) {
        return roll(std::move(x), shifts, axes_of(std::move(axes)));
      },
      unlocked, any, any, optional);
  module.def("tile", tile, unlocked);
  module.def("repeat", repeat, unlocked, any, any, optional);
  module.def("take", take, unlocked, any, any, optional);
  module.def("take_along_axis", take_along_axis, unlocked);
  module.def("nonzero", nonzero, unlocked);
}

}  // namespace spillway::python
