// The arguments of the kernels that scan, sort, pick and group dense cells, less the addresses.
//
// A block of lines is read through strides: `row` leads to the next line, and `col` along one.
#pragma once

#include <algorithm>
#include <string_view>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels::array {

struct Lines {
  Index count = 0, length = 0;
  Strides from{};
};

// Where `is_scaled` holds, a running value takes two blocks with the same strides: values and
// exponents.

/// (lines) -> the running value at the end of each.
struct FoldLines {
  static constexpr std::string_view kernel_name = "scan: totals";

  Reduction reduction = Reduction::sum;  ///< Or prod, min or max.
  Lines lines;
  bool of_folds = false;  ///< The lines hold running values too.
};

/// (lines, perhaps a running value for each to start from) -> their running reductions.
struct ScanLines {
  static constexpr std::string_view kernel_name = "scan";

  Reduction reduction = Reduction::sum;
  Lines lines;
  Strides to;
  bool of_folds = false;  ///< The lines and the result hold running values too.
  bool continues = false;
  Strides carry{};
};

/// (lines) -> (their sorted keys, where each came from), line after line. Keys are unsigned numbers
/// in the order of their cells.
struct SortLines {
  static constexpr std::string_view kernel_name = "sort";

  Lines lines;
  Index first_position = 0;
  bool joins_zeros = false;  ///< -0 gets the key of 0.
};

/// (keys, more keys, perhaps the positions of both) -> the same, with the lowest of each line in
/// the first. Equal keys go by their positions.
struct MergeLines {
  static constexpr std::string_view kernel_name = "sort: merge";

  Index count = 0;
  Index first_length = 0, second_length = 0;
  bool has_positions = false;
};

/// (keys) -> their cells.
struct RestoreCells {
  static constexpr std::string_view kernel_name = "sort: cells";

  Index count = 0;
};

/// (names, lines) -> copies line `names[i] - first_name`, if there is one, to line i of the output.
struct PickLines {
  static constexpr std::string_view kernel_name = "take";

  Index count = 0;
  Strides names;
  Index first_name = 0;
  Lines lines;
  Strides to;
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

}  // namespace spillway::kernels::array
