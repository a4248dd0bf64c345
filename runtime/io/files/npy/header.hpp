#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "runtime/io/files/file.hpp"
#include "runtime/io/files/numbers.hpp"

namespace spillway::files {

/// A NumPy scalar type, such as "<f8".
struct NpyType {
  ElementType cells = ElementType::float64;
  bool is_swapped = false;  ///< Its byte order is not this machine's.
  /// NumPy has saved two bytes for each cell, and not what they mean. It does so for `bfloat16`.
  bool is_opaque = false;
};

[[nodiscard]] Index cells_in(std::span<const Index> shape);

struct NpyHeader {
  NpyType type;
  bool is_fortran_order = false;
  std::vector<Index> shape;
  Offset body = 0;  ///< Where the cells begin.

  [[nodiscard]] Index cells() const { return cells_in(shape); }
};

/// How many an array may have. Those of a matrix by default.
struct Dimensions {
  std::size_t fewest = 1;
  std::size_t most = 2;
};

/// The longest header, with all that precedes it.
inline constexpr std::size_t most_npy_start_bytes = (std::size_t{1} << 20U) + 12;

/// `file` need only have the first `most_npy_start_bytes` of its `size_bytes` so far.
/// @throws FileError unless those are enough for a whole array of numbers.
[[nodiscard]] NpyHeader read_npy_header(const File& file, Offset size_bytes,
                                        Dimensions dimensions = {});

/// All that precedes the cells of a row-major array in this machine's byte order.
[[nodiscard]] std::string format_npy_header(ElementType type, std::span<const Index> shape);

}  // namespace spillway::files
