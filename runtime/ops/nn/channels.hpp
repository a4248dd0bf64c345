// Between a row with a cell for each channel, and one with a cell for each of their pixels.
#pragma once

#include "runtime/graph/build.hpp"

namespace spillway::runtime::layers {

/// Repeats each cell of a dense row, to fill columns with those cuts.
Handle spread_channels(Handle values, const Cuts& columns);

/// Adds up each of `count` equal runs of a dense row.
Handle sum_channels(Handle row, Index count);

}  // namespace spillway::runtime::layers
