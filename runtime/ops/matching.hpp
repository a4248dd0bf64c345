// Looking into pending values, for operations that have a better way for some operands.
#pragma once

#include <memory>
#include <vector>

#include "runtime/graph/iteration.hpp"
#include "runtime/ops/cellwise.hpp"

namespace spillway::runtime {

/// Null if it is settled or transposed.
inline std::shared_ptr<const Expression> pending_expression(const Handle& matrix) {
  Node::State state = Iteration::state_of(matrix.node);
  return state.is_settled() || matrix.transposed ? nullptr : std::move(state.expression);
}

/// The operands of a matrix that is pending as that function, or else none.
inline std::vector<Handle> operands_of(const Handle& matrix, Operation operation) {
  const auto expression = pending_expression(matrix);
  const auto* map = op_as<Map>(expression);
  return map != nullptr && map->operation == operation ? expression->inputs : std::vector<Handle>{};
}

inline bool is_same(const Handle& one, const Handle& other) {
  return one.node == other.node && one.transposed == other.transposed;
}

}  // namespace spillway::runtime
