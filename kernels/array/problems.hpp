// The arguments of the kernels that scan, sort, pick and group dense cells, less the addresses.
//
// A block of lines is read through strides: `row` leads to the next line, and `col` along one.
#pragma once

#include <algorithm>
#include <string_view>
#include <vector>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::array {

struct Lines {
  Index count = 0, length = 0;
  Strides from{};
};

/// How a scan cuts a block of lines. A chunk is a stretch of a few neighbouring lines, which one
/// core or one warp runs through. It follows from the shape alone, and so does the order of sums.
struct Chunks {
  /// The cells that a GPU thread has at once. An odd number spreads them over the banks.
  static constexpr int lane_cells = 9;
  /// A whole warp takes that many cells a lane so often for a chunk.
  static constexpr int rounds = 4;

  /// `are_rows` says whether the lines are the rows of a row-major block, or its columns.
  constexpr Chunks(Index line_count, Index line_length, bool are_rows)
      : lines(line_count),
        length(line_length),
        along(are_rows || lines == 1),
        width(static_cast<int>(along ? 32 / std::min<Index>(1 + (length - 1) / lane_cells, 32)
                                     : std::min<Index>(lines, 32))),
        bundles(1 + (lines - 1) / width),
        // So many bundles fill a GPU, and then one pass will do.
        size(bundles >= 2048 ? length : Index{lane_cells} * std::max(rounds * (32 / width), 8)),
        per_line(1 + (length - 1) / size) {}

  [[nodiscard]] constexpr Index count() const { return bundles * per_line; }
  /// Whether a GPU scans lines of several chunks in one pass. A chunk then has one line.
  [[nodiscard]] constexpr bool looks_back() const { return along && per_line > 1; }
  /// A running value for each line of each chunk, unless the lines are whole.
  [[nodiscard]] constexpr Index folds() const { return per_line > 1 ? lines * per_line : 0; }
  /// Those make lines too.
  [[nodiscard]] constexpr Chunks of_folds() const { return {lines, per_line, along}; }
  [[nodiscard]] constexpr Strides fold_strides() const {
    return along ? Strides{0, per_line, 1} : Strides{0, 1, lines};
  }

  Index lines, length;
  bool along;     ///< A line's cells are neighbours.
  int width;      ///< The lines in a bundle: at most 32.
  Index bundles;  ///< The last may be narrower.
  Index size, per_line;
};

// Where `is_scaled` holds, a running value takes two blocks with the same strides: values and
// exponents. The folds of chunks are one block, with all the values first.

/// (lines) -> (the running value at the end of each; and at the end of each chunk, if there are
/// `Chunks::folds`).
struct FoldLines {
  static constexpr std::string_view kernel_name = "scan: totals";

  Reduction reduction = Reduction::sum;  ///< Or prod, min or max.
  Chunks chunks;
  Strides from;
  bool of_folds = false;  ///< The lines hold running values too.
};

/// (lines, perhaps a running value for each to start from, perhaps the folds of their chunks) ->
/// (their running reductions, perhaps a running value for the next block to start from).
struct ScanLines {
  static constexpr std::string_view kernel_name = "scan";

  Reduction reduction = Reduction::sum;
  Chunks chunks;
  Strides from, to;
  bool of_folds = false;  ///< The lines and the result hold running values too.
  bool continues = false;
  Strides carry{};
  bool has_chunk_folds = false;
  /// The second output is the start combined with what `FoldLines` would give.
  bool hands_on = false;
  /// It goes cell by cell, so it has the bits of blocks that hand on.
  bool is_serial = false;
};

/// (lines) -> (their sorted keys, where each came from), line after line; or one of those; or, for
/// neither, the sorted cells. Keys are unsigned 64-bit numbers in the order of their cells.
struct SortLines {
  static constexpr std::string_view kernel_name = "sort";

  Lines lines;
  Index first_position = 0;
  bool gives_keys = false, gives_positions = false;
};

/// How a part of some sorted lines travels: one block with its keys, which are as wide as their
/// cells, and then, from a multiple of 8 bytes, its positions.
struct Packing {
  Index lines = 0;
  Index position_bytes = 0;  ///< 0, 4 or 8.

  [[nodiscard]] constexpr Index size_bytes(Index length, Index cell_bytes) const {
    return (lines * length * cell_bytes + 7) / 8 * 8 + lines * length * position_bytes;
  }
};

/// Every `step`th cell of a line, from `first` on.
struct Comb {
  Index first = 0, step = 1, length = 0;
};

/// (keys, perhaps positions) -> a packed block for each part.
struct SplitLines {
  static constexpr std::string_view kernel_name = "sort: split";

  Packing packing;
  Index length = 0;
  std::vector<Comb> parts;
};

/// (packed parts) -> (their keys in order, perhaps positions). Equal keys go by their positions.
struct MergeLines {
  static constexpr std::string_view kernel_name = "sort: merge";

  Packing packing;
  std::vector<Index> lengths;
  bool are_in_order = false;  ///< Each part continues the one before.
};

/// (keys) -> their cells.
struct RestoreCells {
  static constexpr std::string_view kernel_name = "sort: cells";

  Index count = 0;
};

/// One pass of a radix selection, which finds the keys of some ranks in each line, a digit at a
/// time. Its state has, rank after rank, each line's digits so far; and then likewise the ranks
/// among the cells that start with those digits. The first pass has no state.
struct Digit {
  int shift = 0, bits = 0;
  bool is_first = false;
  Index rank_count = 0;

  /// For each line. Ranks whose digits are equal so far use the histogram of the lowest.
  [[nodiscard]] constexpr Index histograms() const { return is_first ? 1 : rank_count; }
  [[nodiscard]] constexpr Index bins_per_line() const { return histograms() << bits; }
};

/// (lines, state) -> the histograms of the digit.
struct CountDigits {
  static constexpr std::string_view kernel_name = "select: count";

  Digit digit;
  Lines lines;
};

/// (histograms of whole lines, state) -> the next state, or after the last digit each line's cells.
struct ChooseDigits {
  static constexpr std::string_view kernel_name = "select: choose";

  Digit digit;
  Index line_count = 0;
  std::vector<Index> ranks;  ///< Ascending. Only the first pass has them.
};

/// (lines, perhaps their cells' positions with the same strides) -> (the k largest or smallest
/// cells of each, in order, with ties to the first; their positions), line after line.
struct KeepBest {
  static constexpr std::string_view kernel_name = "top k";
  /// A GPU's warp keeps twice as many in shared memory.
  static constexpr Index most_kept = 1024;

  Lines lines;
  Index k = 1;  ///< At most a line's length.
  bool largest = false;
  Index first_position = 0;  ///< If there are no positions.
};

/// (names, lines, perhaps more bands of lines) -> copies line `names[i] - first_name`, if there is
/// one, to line i of the output.
struct PickLines {
  static constexpr std::string_view kernel_name = "take";
  /// Their addresses are among a launch's arguments.
  static constexpr Index most_bands = 64;

  Index count = 0;
  Strides names;
  Index first_name = 0;
  Lines lines;
  Strides to;
  bool has_short_names = false;  ///< They are unsigned and have 32 bits.
  /// They continue `lines`. All but the last have one count, a power of two, and it has no more.
  std::vector<Lines> more_bands{};
};

/// (names) -> (their low bits, stably sorted by the others; the place of each among those, in 32
/// bits; where each bucket ends).
struct BucketNames {
  static constexpr std::string_view kernel_name = "take: bucket";

  Index count = 0;
  Strides names;
  bool has_short_names = false;
  Index first_name = 0;  ///< It is taken off each name first.
  int low_bits = 0;
  Index bucket_count = 0;

  [[nodiscard]] constexpr bool gives_short_names() const { return low_bits <= 32; }
};

/// (places, lines) -> a block for each stretch of the places from `first_place` on, which has each
/// line at its place. The places are those of `BucketNames`.
struct PlaceLines {
  static constexpr std::string_view kernel_name = "sum_by_group: place";

  Lines lines;
  Index first_place = 0;
  std::vector<Index> lengths;
};

/// (cells) -> a block for each stretch of them.
struct SplitCells {
  static constexpr std::string_view kernel_name = "take: split";

  std::vector<Index> lengths;
};

/// (flags) -> (the places of those that are not zero, with room for all; how many there are).
struct ListFlags {
  static constexpr std::string_view kernel_name = "filter_rows";

  Index count = 0;
  Strides flags;
  Index first_place = 0;
};

/// (groups, lines) -> the sum of each group's lines, in the running type.
struct SumGroups {
  static constexpr std::string_view kernel_name = "sum_by_group";
  /// For short lines, a GPU thread keeps a sum for each in shared memory.
  static constexpr Index most_groups = 192;
  /// For long lines, a block of GPU threads sorts a chunk's numbers there.
  static constexpr int longest_wide_chunk = 4096;

  ElementType type = ElementType::float64;  ///< Of the cells.
  Index group_count = 0;
  Strides groups;
  Lines lines;
  Index blocks = 1;  ///< That are summed side by side.

  /// Whether a line is long enough to occupy a GPU's warp.
  [[nodiscard]] constexpr bool is_wide() const { return lines.length >= 32; }

  /// Runs of lines that are summed apart. Their tables stay small beside the block.
  [[nodiscard]] constexpr Index chunks() const {
    if (!is_wide()) {
      const Index by_work = lines.count * lines.length / 8192;
      return std::clamp<Index>(std::min(lines.count / (64 * group_count), by_work), 1, 512);
    }
    // Few blocks must fill a GPU between them, and can afford larger tables for it.
    const Index shortest =
        std::max<Index>(blocks <= 2 ? 4 * group_count : 16 * group_count, blocks <= 2 ? 256 : 512);
    const Index by_size = lines.count / shortest;
    const Index to_fill_a_gpu =
        std::max<Index>(4096, 32768 / blocks) / std::max<Index>(lines.length, 64);
    return std::max(std::min(by_size, to_fill_a_gpu), 1 + (lines.count - 1) / longest_wide_chunk);
  }
};

/// As `SumGroups`, for any number of groups below 2^31. Cores pass over the lines of other groups.
struct SumManyGroups {
  static constexpr std::string_view kernel_name = "sum_by_group: many";

  Index first_group = 0, group_count = 0;
  Strides groups;
  Lines lines;
  Index longest_sort = 0;  ///< A GPU sorts so many lines' groups at once.
  bool continues = false;  ///< It adds to what the output holds.
  /// On a GPU, the last so many of `lines` may be in a third input, which has its own strides.
  Lines last_lines{};
};

/// (groups, lines) -> the highest or lowest cell of each group at each place of a line, place after
/// place. NaN beats any number, and a group without lines gets the cell that any other would beat.
struct FindGroupExtremes {
  static constexpr std::string_view kernel_name = "extremes by group";

  bool highest = false;
  Index group_count = 0;
  Strides groups;
  Lines lines;
};

/// (cells, sorted cells) -> for each of the first, how many of the second sort before it.
struct SearchCells {
  static constexpr std::string_view kernel_name = "searchsorted";

  Index count = 0, sorted_count = 0;
  bool counts_ties = false;
};

/// (cells, ascending edges) -> how many cells lie from each edge up to the next. The last bin also
/// holds its upper edge.
struct CountBins {
  static constexpr std::string_view kernel_name = "histogram";

  Index count = 0, bin_count = 0;
};

}  // namespace spillway::kernels::array
