#pragma once

#include <vector>

#include "runtime/lowering/builder.hpp"
#include "runtime/ops/array/merge_plan.hpp"

namespace spillway::runtime::array {

/// Sorted lines on a device, one after the other: a block of keys, and perhaps one of positions.
struct SortedLines {
  Blocks columns;
  Index length = 0;
  Span kept;  ///< The rest of each is halo.
};

/// Queues the tasks of a `MergePlan` for each band of lines. A run is split by the shard that makes
/// it, while it is on its device, so that only its parts ever travel or are loaded.
class Merging {
 public:
  /// The runs are cut as `given`, and their merge as `result`. `type` is that of the cells.
  Merging(ElementType type, bool has_positions, const Layout& given, const Cuts& result,
          Index capacity);

  /// For each block of `given`, from any thread.
  void add(const Rect& rect, SortedLines run, Step& step);
  /// Then this, once.
  void merge_inner_runs(Builder& builder);
  /// Then this, for each band and each part of `result`, from any thread.
  [[nodiscard]] SortedLines finish(const Rect& rect, Step& step);

 private:
  /// A part, and its place among those of its band.
  struct Use {
    kernels::array::Comb cells;
    Index place;
  };

  [[nodiscard]] Index first_result() const { return std::ssize(plan_.runs()) - result_.count(); }
  [[nodiscard]] kernels::array::Packing packing_of(Index band) const;
  void split(Index band, Index run, SortedLines lines, Step& step);
  SortedLines merge(Index band, Index run, Step& step);

  ElementType type_;
  bool has_positions_;
  Layout given_;
  Cuts result_;
  MergePlan plan_;
  std::vector<std::vector<Use>> uses_;  ///< By the run that they are cut from.
  std::vector<Index> first_places_;     ///< Of the parts that each run merges.
  std::vector<Blocks> parts_;           ///< By band and place.
};

}  // namespace spillway::runtime::array
