// The entry point of `largest` and `smallest`.
#include "runtime/ops/array/top_k.hpp"

#include <fmt/format.h>

#include <spillway/errors.hpp>
#include <spillway/sorting.hpp>
#include <utility>

#include "runtime/graph/checks.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::detail {

std::array<Handle, 2> top_k(Handle matrix, Index k, Axis axis, bool largest) {
  const char* const name = largest ? "largest" : "smallest";
  return runtime::call(name, {&matrix}, [&] {
    runtime::check_axis(name, axis);
    if (k < 0) throw ArgumentError{fmt::format("{}: k is {}; it must not be negative", name, k)};
    const Index length =
        (axis == per_row ? 1 : rows(matrix)) * (axis == per_col ? 1 : cols(matrix));
    if (k > length) {
      throw ShapeError{fmt::format("{}: k is {}, but a {} matrix has {} cells along that axis",
                                   name, k, runtime::shape_of(matrix), length)};
    }
    const ElementType type = matrix.node->type();
    auto best = runtime::array::top_k(
        runtime::as_keys(runtime::sparse::as_dense(std::move(matrix))), k, axis, largest);
    best[0] = runtime::from_keys(std::move(best[0]), type);
    return best;
  });
}

}  // namespace spillway::detail
