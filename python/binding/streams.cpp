// Boxes of cells from and to Python callables. They are copied, since a callable or its traceback
// may keep what it is given for longer than the library's buffer lasts.
#include <nanobind/ndarray.h>

#include <algorithm>
#include <spillway/array/streams.hpp>

#include "python/binding/parts.hpp"

namespace spillway::python {

void bind_streams(nb::module_& module) {
  module.def(
      "from_boxes", [](Runtime& owner, const Shape& shape, DType type, const nb::callable& read) {
        using Cells = nb::ndarray<const std::uint8_t, nb::ndim<1>, nb::c_contig, nb::device::cpu>;
        const Unlocked guard;
        return View(
            from_boxes(owner, shape, type, [&](const ArrayBox& box, std::span<std::byte> cells) {
              const Callback callback;
              const auto given = nb::cast<Cells>(read(box.start, box.extent));
              if (given.size() != cells.size()) throw ShapeError{"a box has the wrong size"};
              const nb::gil_scoped_release release;
              std::ranges::copy(std::as_bytes(std::span(given.data(), given.size())), cells.data());
            }));
      });
  module.def("to_boxes", [](const View& x, const nb::callable& write, bool on_every_rank) {
    const Unlocked guard;
    to_boxes(
        x.read(),
        [&](const ArrayBox& box, std::span<const std::byte> cells) {
          const Callback callback;
          write(box.start, box.extent, nb::bytes(cells.data(), cells.size()));
        },
        on_every_rank ? BoxReceivers::every_rank : BoxReceivers::first_rank);
  });
}

}  // namespace spillway::python
