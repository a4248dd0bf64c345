// Arrays of 0 to 8 axes, whose element type is known at run time. They are matrices underneath, and
// so are fused, sharded and evicted as those are.
#pragma once

#include <spillway/array/array.hpp>
#include <spillway/array/cellwise.hpp>
#include <spillway/array/creation.hpp>
#include <spillway/array/dtype.hpp>
#include <spillway/array/indexing.hpp>
#include <spillway/array/linalg.hpp>
#include <spillway/array/products.hpp>
#include <spillway/array/reductions.hpp>
#include <spillway/array/shaping.hpp>
#include <spillway/array/sorting.hpp>
#include <spillway/array/statistics.hpp>
#include <spillway/spillway.hpp>
