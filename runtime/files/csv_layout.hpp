#pragma once

#include <cstddef>
#include <spillway/options.hpp>
#include <string_view>

#include "runtime/files/text_file.hpp"

namespace spillway::files {

/// How a CSV file is written, and where its numbers are.
struct CsvLayout {
  char separator = ',';
  char decimal_mark = '.';
  bool has_header = false;
  std::size_t cells_per_line = 0;
  std::size_t cols = 0;   ///< Fewer than `cells_per_line` if separators end every line.
  std::string_view body;  ///< The lines after the header.
};

/// Works out what `options` leave open.
/// @throws FileError if the file is empty or could be read in two ways.
[[nodiscard]] CsvLayout detect_layout(const TextFile& file, const ReadOptions& options);

}  // namespace spillway::files
