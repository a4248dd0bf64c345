// A block is worked on in chunks: a thread block's share on CUDA, a TBB task's on the CPU. Each
// writes its own partial results to scratch, and these are merged in order afterwards.
#pragma once

#include <array>
#include <cstddef>

#include "device/kernel.hpp"
#include "kernels/fused/problems.hpp"
#include "kernels/fused/program.hpp"
#include "kernels/moves/problems.hpp"

namespace spillway::kernels {

/// Partial results that lie one after the other, and where their merge goes.
struct ChunkMerge {
  MergeProblem problem;
  const std::byte* parts = nullptr;
  int count = 0;
  std::byte* to = nullptr;
};

/// A region's problem, cut into chunks.
class ChunkedProblem {
 public:
  ChunkedProblem(const Program& program, RegionProblem problem, int chunk_rows, int chunk_cols);

  [[nodiscard]] const RegionProblem& problem() const { return problem_; }
  [[nodiscard]] int chunk_rows() const { return chunk_rows_; }
  [[nodiscard]] int chunk_cols() const { return chunk_cols_; }
  [[nodiscard]] int row_chunks() const { return row_chunks_; }
  [[nodiscard]] int col_chunks() const { return col_chunks_; }
  [[nodiscard]] std::size_t scratch_bytes() const { return scratch_bytes_; }

  /// False where one chunk sees all the cells of a result, and writes it straight to the output.
  [[nodiscard]] bool needs_merge(std::size_t output) const { return (merged_ >> output & 1U) != 0; }
  /// Bit i: chunks write output i as results and not as states.
  [[nodiscard]] unsigned finished_by_chunks() const { return problem_.finished & ~merged_; }
  /// The cells from one row of a stored output to the next.
  [[nodiscard]] Index output_stride(bool wide) const {
    return problem_.target ? problem_.target->row : wide ? problem_.cols : 1;
  }
  /// Where chunks write an output.
  [[nodiscard]] std::byte* destination(const device::Launch& launch, std::size_t output) const;
  [[nodiscard]] ChunkMerge merge(const Program& program, const device::Launch& launch,
                                 std::size_t output) const;

 private:
  [[nodiscard]] int parts(Sink sink) const;
  [[nodiscard]] Index cells(Sink sink, std::size_t output) const;

  RegionProblem problem_;
  int chunk_rows_, chunk_cols_, row_chunks_, col_chunks_;
  unsigned merged_ = 0;
  std::size_t scratch_bytes_ = 0, target_offset_bytes_ = 0;
  std::array<std::size_t, Program::max_outputs> scratch_offsets_{};
};

}  // namespace spillway::kernels
