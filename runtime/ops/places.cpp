#include "runtime/ops/places.hpp"

#include <fmt/format.h>

#include <spillway/errors.hpp>

#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime {

Handle as_column(std::string_view operation, const Handle& vector) {
  const Node& node = *vector.node;
  if (detail::cols(vector) == 1) return sparse::as_dense(vector);
  if (detail::rows(vector) == 1) return make_transpose(sparse::as_dense(vector));
  if (node.layout().cells() == 0) {
    return make_constant(node.engine(), node.type(), {Cuts(0), Cuts(1)}, 0);
  }
  throw ShapeError{fmt::format("{}: a {} matrix is not a vector", operation, shape_of(vector))};
}

Handle checked_places(std::string_view operation, std::string_view what, const Handle& vector,
                      Index extent) {
  Handle places = as_column(operation, vector);
  const EnginePtr& engine = places.node->engine();
  const auto over_strays = [&](Reduction reduction) {
    return read_cell<Index>(make_reduce(
        reduction,
        apply(Operation::maximum, apply(Operation::less, places, index_number(engine, 0)),
              apply(Operation::greater_equal, places, index_number(engine, extent))),
        Axis::whole));
  };
  // What is known already saves a pass, and the wait for its result.
  if (detail::rows(places) == 0 || places.node->names_places_below(extent)) return places;
  if (over_strays(Reduction::max) == 0) {
    if (!places.node->frozen()) places.node->note_places_below(extent);
    return places;
  }
  const Index first = over_strays(Reduction::argmax);
  throw ArgumentError{
      fmt::format("{}: position {} names {} {}, but there are {}", operation, first, what,
                  read_cell<Index>(make_slice(places, {{first, first + 1}, {0, 1}})), extent)};
}

}  // namespace spillway::runtime
