#pragma once

#include <cstddef>
#include <string>

#include "runtime/files/file.hpp"
#include "runtime/files/numbers.hpp"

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
  Index rows = 0;
  Index cols = 0;   ///< 1 for an array of one dimension.
  Offset body = 0;  ///< Where the cells begin.
};

/// @throws FileError unless the file holds a whole array of numbers, of one or two dimensions.
[[nodiscard]] NpyHeader read_npy_header(const File& file);

/// All that precedes the cells of a row-major matrix in this machine's byte order.
[[nodiscard]] std::string format_npy_header(ElementType type, Index rows, Index cols);

}  // namespace spillway::files
