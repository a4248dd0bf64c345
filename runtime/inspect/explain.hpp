#pragma once

#include <string>

#include "runtime/graph/node.hpp"

namespace spillway::runtime {

/// How a matrix would be evaluated now. It runs nothing, and changes no node and no cache.
std::string explanation_of(const Handle& matrix);

}  // namespace spillway::runtime
