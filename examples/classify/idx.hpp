// The idx format of MNIST and its successors.
#pragma once

#include <cstdint>
#include <filesystem>
#include <vector>

namespace classify {

/// An array of bytes, with all dimensions after the first flattened into columns.
struct IdxArray {
  std::int64_t rows = 0, cols = 0;
  std::int64_t width = 1;  ///< The last of those dimensions.
  std::vector<std::uint8_t> cells;
};

/// Reads `path` with ".gz" appended, or else `path` itself.
/// @throws spillway::FileError if it is missing, damaged, or not bytes in `dimensions` dimensions.
[[nodiscard]] IdxArray read_idx(const std::filesystem::path& path, unsigned dimensions);

}  // namespace classify
