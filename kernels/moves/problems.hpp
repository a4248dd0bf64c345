// The arguments of merges and copies, less the addresses. Outputs are dense and row-major.
#pragma once

#include <cstddef>
#include <cstdint>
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

}  // namespace spillway::kernels
