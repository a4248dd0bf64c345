// Sparse entries to and from the host.
#pragma once

#include <functional>
#include <span>

#include "runtime/ops/sparse/runs.hpp"

namespace spillway::runtime::sparse {

/// Entries that each rank adds by itself, in any order.
class LocalEntries {
 public:
  /// Writes the keys of the entries from `first` on. It is called from several threads.
  using KeyWriter = std::function<void(Index first, std::span<Index> keys)>;

  LocalEntries(EnginePtr engine, const Target& target)
      : engine_(std::move(engine)), target_(target) {}

  /// Local. @throws OutOfMemory
  void add(Index count, const KeyWriter& keys, const std::byte* values);
  /// Entries `some` of checked CSR arrays, whose row 0 is `first_row` of the matrix.
  void add_csr(Index first_row, std::span<const Index> offsets, std::span<const Index> columns,
               const std::byte* values, Span some);

  /// All ranks' entries, in rank order, as one matrix.
  [[nodiscard]] Handle assemble();

 private:
  void share(scheduler::Cluster& cluster);

  EnginePtr engine_;
  Target target_;
  std::vector<Run> runs_;
};

/// Some whole rows, with ascending columns and no zeros.
struct Band {
  std::vector<Index> offsets;  ///< From 0.
  std::vector<Index> columns;
  std::vector<std::byte> values;
};

/// Shows every rank all the rows from the top, holding only a tile of each panel at a time.
void for_each_band(const Tiles& tiles, const std::function<void(const Band&)>& visit);

}  // namespace spillway::runtime::sparse
