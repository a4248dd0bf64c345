#pragma once

#include <filesystem>
#include <spillway/options.hpp>
#include <spillway/types.hpp>
#include <vector>

namespace spillway::files {

template <Element T>
struct Table {
  Index rows = 0;
  Index cols = 0;
  std::vector<T> cells;  ///< Row-major.
};

/// Parses a delimited text file of numbers, with or without a header line.
/// @throws FileError naming the file, the line and the column; ArgumentError for a bad option.
template <Element T>
Table<T> read_csv(const std::filesystem::path& path, const ReadOptions& options);

}  // namespace spillway::files
