#pragma once

#include <vector>

#include "kernels/moves/problems.hpp"
#include "runtime/lowering/step.hpp"

namespace spillway::runtime {

/// A partial result. Those that one run makes share a block.
struct Partial {
  BlockPtr block;
  std::size_t offset_bytes = 0;
};

/// Merges partial results as they come, in a tree that their number and size alone fix.
class MergeTree {
 public:
  /// `problem.finish` is ignored: the last merge finishes, with cells of `result_type`. Each part
  /// has `part_bytes`.
  MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
            std::size_t part_bytes, const Engine& engine);

  /// Takes the next part. After the last, returns the result.
  [[nodiscard]] BlockPtr add(Step& step, Partial part);

 private:
  void push(Step& step, std::size_t level, Partial part);
  Partial merge(Step& step, std::size_t level, bool finish);

  kernels::MergeProblem problem_;
  ElementType result_type_;
  Index parts_left_;
  std::size_t part_bytes_, fan_in_;
  std::size_t inner_merges_ = 0;
  std::vector<std::vector<Partial>> levels_;
};

/// For `count` blocks of plain cells.
inline MergeTree tree_of_sums(const Engine& engine, ElementType type, Index cells, Index count) {
  return {{{Reduction::sum, type, true}, cells}, type, count, cells * size_of(type), engine};
}

}  // namespace spillway::runtime
