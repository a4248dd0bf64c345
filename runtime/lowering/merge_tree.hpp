#pragma once

#include <map>
#include <span>
#include <vector>

#include "kernels/moves/problems.hpp"
#include "runtime/lowering/step.hpp"

namespace spillway::runtime {

/// Merges partial results as they come, pair by pair up a binary tree that their count alone fixes.
/// A task merges several levels at once, and which ones changes no bits. So a device, or a rank,
/// merges the largest subtrees whose parts it has, and passes on only their results.
class MergeTree {
 public:
  /// `problem.finish` is ignored: the last merge finishes, with cells of `result_type`. Each part
  /// has `part_bytes`.
  MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
            std::size_t part_bytes, const Engine& engine);

  /// Takes the parts in any order. After the last, returns the result.
  [[nodiscard]] BlockPtr add(Step& step, Index index, BlockPtr part, Index site = 0);

  /// Each device keeps its results until the end, and then passes them on in one block.
  void pack_by_site() { packs_by_site_ = true; }
  /// It is given only this rank's parts, and `add` returns nothing.
  void expect_share() { is_share_ = packs_by_site_ = true; }
  /// After those: one all-gather, and then every rank finishes the tree.
  [[nodiscard]] BlockPtr finish_with_ranks(Step& step,
                                           std::span<const std::vector<Span>> parts_by_rank);
  /// What each rank gives to that all-gather.
  [[nodiscard]] std::size_t share_bytes(std::span<const std::vector<Span>> parts_by_rank) const;

 private:
  struct Partial {
    BlockPtr block;
    std::size_t offset_bytes = 0;
  };
  /// The parts from `first` on, 2^`level` of them or as many as there are.
  struct Position {
    Index first = 0;
    int level = 0;
  };
  /// A subtree whose parts have all come, less the merges that are still to be queued.
  struct Subtree {
    static constexpr Index several_sites = -1;

    Position position;
    std::vector<Partial> parts;
    Index site = 0;
    std::uint64_t slots = 1;  ///< As in `MergeProblem`.
    int depth = 0;
  };

  [[nodiscard]] std::vector<Position> subtrees_within(std::span<const Span> runs) const;
  void climb(Step& step, Subtree tree, bool joins_sites);
  [[nodiscard]] Subtree join(Step& step, Subtree left, Subtree right) const;
  void join_sites(Step& step);
  /// Leaves each with one part, and all of those in one block.
  void pack(Step& step, std::span<Subtree* const> trees) const;
  void collapse(Step& step, Subtree& tree) const;
  [[nodiscard]] BlockPtr merge(Step& step, Subtree& tree, bool finish) const;

  kernels::MergeProblem problem_;
  ElementType result_type_;
  Index part_count_, missing_;
  std::size_t part_bytes_, stride_bytes_, fan_in_;
  bool packs_by_site_ = false, is_share_ = false;
  std::map<Index, Subtree> open_;  ///< Those that wait for a sibling, by their first parts.
  BlockPtr result_;
};

/// For `count` blocks of plain cells.
inline MergeTree tree_of_sums(const Engine& engine, ElementType type, Index cells, Index count) {
  return {{{Reduction::sum, type, true}, cells}, type, count, cells * size_of(type), engine};
}

}  // namespace spillway::runtime
