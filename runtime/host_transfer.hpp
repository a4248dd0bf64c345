// Cells between the program's memory and a matrix's blocks.
#pragma once

#include <cstddef>

#include "runtime/graph/build.hpp"

namespace spillway::runtime {

/// Evaluates a matrix and copies a rectangle of it, row-major, to `to`.
void download(const Handle& matrix, const Rect& rect, void* to);

/// A stored matrix with these row-major cells.
Handle upload(const EnginePtr& engine, ElementType type, const Layout& layout, const void* cells);

}  // namespace spillway::runtime
