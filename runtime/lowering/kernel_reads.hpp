#pragma once

#include <vector>

#include "runtime/lowering/binding.hpp"

namespace spillway::runtime {

/// The inputs of a fused kernel's task. A load that lies in up to two blocks each way, as a shifted
/// slice does, is read where it lies. Any other that spans blocks is gathered first.
class KernelReads {
 public:
  /// Pulls them, which may add tasks to the step. A kernel that goes `by_tiles` gathers them all.
  KernelReads(const Binding& binding, const BoundKernel& kernel, const Rect& rect, Step& step,
              bool by_tiles);

  /// Says where the cells lie among `take_blocks`.
  void describe(kernels::RegionProblem& problem) const;
  /// Turns a bit for each load into a bit for each block.
  [[nodiscard]] std::uint64_t blocks_of(std::uint64_t loads) const;
  [[nodiscard]] Blocks take_blocks();

 private:
  struct Read {
    std::size_t load;
    Tile tile;
    Rect cells;  ///< Of the load's edge.
  };

  [[nodiscard]] const Term& source_of(std::size_t load) const;
  /// Whether no other task reads those cells, as is so unless they are broadcast.
  [[nodiscard]] bool is_own(const Rect& cells) const { return cells.cells() == rect_.cells(); }
  [[nodiscard]] bool lies_in_quarters(std::size_t load, const Rect& cells) const;
  /// A bit for each load that is read from several blocks.
  [[nodiscard]] std::uint64_t choose_quartered() const;
  [[nodiscard]] bool is_sliver() const;
  void cut_halos(Step& step);

  const Binding* binding_;
  const BoundKernel* kernel_;
  Rect rect_;
  bool by_tiles_;
  std::vector<Read> reads_;  ///< The first of each load, in their order, and then the others.
};

}  // namespace spillway::runtime
