// Products that end the kernel which computes one of their operands, so that it is never written.
// That kernel may itself start with a product.
#pragma once

#include <optional>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// Nothing unless an operand is pending, and the shapes and the cards suit.
[[nodiscard]] std::optional<Handle> make_fused_product(const Handle& left, const Handle& right);

}  // namespace spillway::runtime
