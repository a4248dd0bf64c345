#pragma once

#include <map>
#include <utility>
#include <vector>

#include "kernels/moves/problems.hpp"
#include "runtime/lowering/step.hpp"

namespace spillway::runtime {

/// A partial result. Those that one run makes share a block.
struct Partial {
  BlockPtr block;
  std::size_t offset_bytes = 0;
};

/// Merges partial results as they come, in a tree that their number and size alone fix. Its
/// subtrees are runs of neighbours, so each is merged on the device that made its parts.
class MergeTree {
 public:
  /// `problem.finish` is ignored: the last merge finishes, with cells of `result_type`. Each part
  /// has `part_bytes`.
  MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
            std::size_t part_bytes, const Engine& engine);

  /// Takes the parts in any order. After the last, returns the result.
  [[nodiscard]] BlockPtr add(Step& step, Index index, Partial part);

 private:
  struct Group {
    std::vector<Partial> parts;
    Index missing = 0;
  };

  Partial merge(Step& step, std::vector<Partial> parts, bool finish) const;

  kernels::MergeProblem problem_;
  ElementType result_type_;
  Index part_count_;
  std::size_t part_bytes_;
  Index fan_in_;
  std::map<std::pair<int, Index>, Group> open_;  ///< By level, and position within it.
};

/// For `count` blocks of plain cells.
inline MergeTree tree_of_sums(const Engine& engine, ElementType type, Index cells, Index count) {
  return {{{Reduction::sum, type, true}, cells}, type, count, cells * size_of(type), engine};
}

}  // namespace spillway::runtime
