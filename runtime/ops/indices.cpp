#include "runtime/ops/indices.hpp"

#include <fmt/format.h>

#include <spillway/errors.hpp>

#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/reduce.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/sparse/matrix.hpp"

namespace spillway::runtime {

bool is_known_below(std::shared_ptr<Node> node, Index extent) {
  while (!node->has_indices_below(extent)) {
    const std::shared_ptr<const Expression> expression = node->state().expression;
    if (op_as<Slice>(expression) == nullptr) return false;
    node = expression->inputs[0].node;
  }
  return true;
}

Index read_index(const Handle& matrix) {
  return read_numbers(*matrix.node->engine(), blocks_of(matrix)->all())[0][0];
}

Handle as_column(std::string_view operation, const Handle& vector) {
  const Node& node = *vector.node;
  if (detail::cols(vector) == 1) return sparse::as_dense(vector);
  if (detail::rows(vector) == 1) return make_transpose(sparse::as_dense(vector));
  if (node.layout().cells() == 0) {
    return make_constant(node.engine(), node.type(), {Cuts(0), Cuts(1)}, 0);
  }
  throw ShapeError{fmt::format("{}: a {} matrix is not a vector", operation, shape_of(vector))};
}

Handle checked_indices(std::string_view operation, std::string_view what, const Handle& vector,
                       Index extent) {
  Handle indices = as_column(operation, vector);
  const EnginePtr& engine = indices.node->engine();
  const auto over_strays = [&](Reduction reduction) {
    return read_index(make_reduce(
        reduction,
        apply(Operation::maximum, apply(Operation::less, indices, index_number(engine, 0)),
              apply(Operation::greater_equal, indices, index_number(engine, extent))),
        Axis::whole));
  };
  // What is known already saves a pass, and the wait for its result.
  if (detail::rows(indices) == 0 || indices.node->has_indices_below(extent)) return indices;
  if (is_known_below(indices.node, extent) || over_strays(Reduction::max) == 0) {
    if (!indices.node->frozen()) indices.node->note_indices_below(extent);
    return indices;
  }
  const Index first = over_strays(Reduction::argmax);
  throw ArgumentError{
      fmt::format("{}: position {} names {} {}, but there are {}", operation, first, what,
                  read_index(make_slice(indices, {{first, first + 1}, {0, 1}})), extent)};
}

}  // namespace spillway::runtime
