// The arguments of merges and copies, less the addresses. Outputs are dense and row-major.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string_view>
#include <vector>

#include "kernels/strides.hpp"
#include "kernels/types/elements.hpp"

namespace spillway::kernels {

/// Merges partial results of the same cells, pair by pair up a binary tree of `max_parts` slots. So
/// merges of subtrees and then of their results give the bits of one merge of all.
struct MergeProblem {
  static constexpr std::string_view kernel_name = "merge";
  static constexpr std::size_t max_parts = 64;

  /// Where a partial result lies.
  struct Part {
    std::uint32_t input;
    std::size_t offset_bytes;  ///< A multiple of 16.
  };

  PartKind kind;
  Index cells = 0;
  bool finish = false;
  double divisor = 1;
  std::vector<Part> parts{};
  /// A bit for each slot that has a part, in their order. A subtree's first slot is never empty
  /// unless all of it is.
  std::uint64_t slots = 0;
};

/// Copies a rectangle of each input into the output.
struct GatherProblem {
  static constexpr std::string_view kernel_name = "gather";

  struct Copy {
    Strides from;
    Index to_offset = 0;
    int rows = 0;
    int cols = 0;
    bool overwrites = false;  ///< It may overlap earlier copies, and then wins.
  };

  ElementType type = ElementType::float64;
  Index output_cols = 0;
  std::vector<Copy> copies;
};

/// Copies boxes of any number of axes from the inputs into the output. No two overlap there.
struct BoxProblem {
  static constexpr std::string_view kernel_name = "regroup";
  static constexpr std::size_t most_axes = 16;

  /// Its steps are in cells. That in the input may be negative, or 0.
  struct Axis {
    Index extent, from, to;
  };
  struct Box {
    std::size_t input = 0;
    Index from = 0, to = 0;    ///< Its first cell.
    std::vector<Axis> axes{};  ///< At least one, by falling steps in the output.

    [[nodiscard]] Index cells() const {
      Index count = 1;
      for (const Axis& axis : axes) count *= axis.extent;
      return count;
    }
    /// Of all axes but the last, the one along which the input's cells are nearest, if they are
    /// nearer than along that: a copy must then turn them. Otherwise the last.
    [[nodiscard]] std::size_t turned_axis() const {
      std::size_t best = axes.size() - 1;
      for (std::size_t i = 0; i + 1 < axes.size(); ++i) {
        if (axes[i].from != 0 && std::abs(axes[i].from) < std::abs(axes[best].from)) best = i;
      }
      return best;
    }
  };

  ElementType type = ElementType::float64;
  std::vector<Box> boxes;
};

}  // namespace spillway::kernels
