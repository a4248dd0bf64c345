// A PageRank step on a sparse matrix. A shape is the nodes, and the mean links in a row.
#pragma once

#include "workload.hpp"

namespace bench {

/// Every row has the same number of links, to uniformly random columns.
template <sw::Real T>
Problem<T> pagerank(sw::Runtime& rt, Shape shape);

/// The rows' lengths follow a power law of exponent 2.5, in scattered order, and row 0 is full.
template <sw::Real T>
Problem<T> pagerank_skewed(sw::Runtime& rt, Shape shape);

}  // namespace bench
