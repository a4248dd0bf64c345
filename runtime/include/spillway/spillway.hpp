// Spillway's interface, apart from cuda.hpp, mpi.hpp and nn.hpp. Names in `spillway::detail` are
// not part of it.
#pragma once

#include <spillway/cellwise.hpp>
#include <spillway/checkpoint.hpp>
#include <spillway/collector.hpp>
#include <spillway/csv_table.hpp>
#include <spillway/errors.hpp>
#include <spillway/files.hpp>
#include <spillway/indexing.hpp>
#include <spillway/inspection.hpp>
#include <spillway/interruption.hpp>
#include <spillway/linalg.hpp>
#include <spillway/lu.hpp>
#include <spillway/map_blocks.hpp>
#include <spillway/matrix.hpp>
#include <spillway/options.hpp>
#include <spillway/reductions.hpp>
#include <spillway/residency.hpp>
#include <spillway/runtime.hpp>
#include <spillway/scans.hpp>
#include <spillway/sorting.hpp>
#include <spillway/sparse.hpp>
#include <spillway/stacking.hpp>
#include <spillway/statistics.hpp>
#include <spillway/types.hpp>
