// Copying between blocks and the program's own arrays, on one rank.
#pragma once

#include <span>

#include "runtime/graph/layout.hpp"
#include "scheduler/scheduler.hpp"

namespace spillway::runtime {

/// Host memory that holds a rectangle of a node's cells.
struct HostCells {
  std::byte* data;
  Rect rect;
  Index cell_bytes;
  bool turned = false;  ///< It is column-major.

  /// Takes those that it holds of some bytes of a block, which start `offset` into it.
  void take(const Rect& block, Index offset, std::span<const std::byte> bytes) const;
  /// Fills some bytes of a block that lies within it. It must be row-major.
  void give(const Rect& block, Index offset, std::span<std::byte> bytes) const;
};

/// Waits for a block, which holds `whole`, and copies `part` of it.
void read_part(scheduler::Scheduler& scheduler, scheduler::Block& block, const Rect& whole,
               const Rect& part, const HostCells& to);

/// Fills the block that holds `whole`.
scheduler::Memory::Writer writer_of(const HostCells& from, const Rect& whole);

}  // namespace spillway::runtime
