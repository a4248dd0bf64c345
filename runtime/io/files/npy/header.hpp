#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "runtime/io/files/file.hpp"
#include "runtime/io/files/numbers.hpp"

namespace spillway::files {

/// A NumPy scalar type, such as "<f8".
struct NpyType {
  char kind = 'f';  ///< 'f', 'i', 'u' or 'b'.
  std::size_t size_bytes = 8;
  bool is_swapped = false;  ///< Its byte order is not this machine's.
};

struct NpyHeader {
  NpyType type;
  bool is_fortran_order = false;
  std::vector<Index> shape;
  Offset body = 0;  ///< Where the cells begin.

  [[nodiscard]] Index rows() const { return shape.front(); }
  /// An array of one dimension is a column.
  [[nodiscard]] Index cols() const { return shape.size() > 1 ? shape[1] : 1; }
  [[nodiscard]] Index cells() const;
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

/// All that precedes the cells of a row-major matrix in this machine's byte order.
[[nodiscard]] std::string format_npy_header(ElementType type, Index rows, Index cols);

}  // namespace spillway::files
