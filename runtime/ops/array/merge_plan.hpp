// How to merge the sorted runs of a line by steps that do not depend on its cells, so that the host
// never waits and no distribution of keys unbalances them. It is Rajasekaran's (l, m)-merge sort,
// which generalises Batcher's odd-even merge sort.
//
// To merge l sequences, each is dealt into m hands, like cards, and the hands of one number are
// merged. Below any key those m results have equal numbers of cells, to within l. So a stretch of
// the whole is the merge of the matching stretches of each, with a halo of l cells on both sides.
// Unless there are very many runs, each cell is therefore merged twice, and moves twice.
#pragma once

#include <vector>

#include "kernels/array/problems.hpp"
#include "runtime/graph/layout.hpp"

namespace spillway::runtime::array {

class MergePlan {
 public:
  /// Some cells of a run.
  struct Part {
    Index run;
    kernels::array::Comb cells;
  };

  /// One of the given runs, which come first, or the merge of some parts of earlier ones.
  struct Run {
    std::vector<Part> parts;
    bool are_in_order = false;
    Index length = 0;
    Span kept;      ///< The rest is halo.
    int stage = 0;  ///< Higher than those of its parts.
  };

  /// `given` has at least two runs. The last runs of the plan keep the parts of `result`. A run has
  /// about `capacity` cells at most, which is a power of two, and up to half as many again of halo.
  MergePlan(const Cuts& given, const Cuts& result, Index capacity);

  /// How many runs of that length can be merged in one round.
  [[nodiscard]] static Index fan_in(Index capacity);

  [[nodiscard]] const std::vector<Run>& runs() const { return runs_; }

 private:
  /// Sorted cells, in order.
  using Sequence = std::vector<Part>;

  [[nodiscard]] Cuts cuts_for(const std::vector<Sequence>& sequences) const;
  Sequence merge(const std::vector<Sequence>& sequences, const Cuts& result);
  Sequence merge_hands(const std::vector<Sequence>& sequences, Index hand, Index hands);
  Sequence regroup(const Sequence& sequence);
  Part add_run(const std::vector<Sequence>& sequences, Span kept);

  Index capacity_;
  std::vector<Run> runs_;
};

}  // namespace spillway::runtime::array
