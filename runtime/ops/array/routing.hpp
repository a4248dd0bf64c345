#pragma once

#include "runtime/lowering/builder.hpp"

namespace spillway::runtime::array {

/// One block of some blocks' rows, on the step's own device.
BlockPtr join_rows(Step& step, ElementType type, Blocks parts, const std::vector<Index>& heights,
                   Index width);

/// Lowers a take of many lines from many blocks. The inputs are a matrix of several bands with a
/// row for each line, and a column of checked indices. The lines become the result's rows or
/// columns. It waits to learn how many lines each band gives to each block of the result.
BlockTable route_lines(Builder& builder, bool takes_rows);

}  // namespace spillway::runtime::array
