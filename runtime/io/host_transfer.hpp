// Whole matrices to and from the host. Where the runtime spans ranks, all make these calls
// together.
#pragma once

#include <functional>

#include "runtime/core/engine.hpp"
#include "runtime/graph/build.hpp"
#include "runtime/graph/dealing.hpp"
#include "scheduler/ranks/cluster.hpp"

namespace spillway::runtime {

/// Evaluates a matrix, waits, and copies `rect` of it to `to` in row-major order, on every rank.
void download(const Handle& matrix, const Rect& rect, void* to);

/// A stored matrix with a copy of `cells`, which are row-major.
/// @throws ArgumentError unless every rank has passed the same.
Handle upload(const EnginePtr& engine, ElementType type, Index rows, Index cols, const void* cells,
              std::size_t count);

/// @throws ArgumentError, on every rank, unless all have passed the same shape and the same bytes.
void require_same_input(scheduler::Cluster& cluster, std::string_view operation, ElementType type,
                        Index rows, Index cols,
                        std::initializer_list<std::span<const std::byte>> arrays);

/// A new matrix whose blocks are filled by the program, each by the rank that owns it.
class NewMatrix {
 public:
  NewMatrix(EnginePtr engine, ElementType type, const Layout& layout);

  [[nodiscard]] int owner_of(Index block) const;
  /// Local. @throws OutOfMemory
  void write(Index block, const scheduler::Memory::Writer& writer);
  /// The same for all of this rank's blocks, several devices at a time. Every rank is likely to
  /// need a matrix of one block, and so fills that too.
  void write_own(const std::function<scheduler::Memory::Writer(const Rect& block)>& writer_for);
  /// The same for bytes that are on a device already.
  void adopt(Index block, scheduler::Filled bytes);
  /// Once every rank has written its blocks, and the ranks know that they have.
  [[nodiscard]] Handle finish();

 private:
  /// Among this rank's devices.
  [[nodiscard]] std::optional<std::size_t> own_shard_of(Index block) const;

  EnginePtr engine_;
  ElementType type_;
  Layout layout_;
  Dealing dealing_;
  Blocks blocks_;
};

}  // namespace spillway::runtime
