#pragma once

#include <cstddef>
#include <optional>
#include <spillway/file_options.hpp>
#include <vector>

#include "runtime/files/csv/cells.hpp"
#include "runtime/files/text_file.hpp"

namespace spillway::files {

/// How a CSV file is written, and where its numbers are.
struct CsvLayout {
  static constexpr Index left_out = -1;       ///< The user did not pick the column.
  static constexpr Index must_be_empty = -2;  ///< Separators seem to end every line.

  char separator = ',';
  char decimal_mark = '.';
  bool has_header = false;
  std::optional<bool> skip_empty_rows{};
  /// For each cell of a record, its column in the matrix or one of the two constants.
  std::vector<Index> targets{};
  Index cols = 0;
  Offset body = 0;  ///< Where the records after the header begin.

  /// Whether the record that starts at `line` is a row of the matrix.
  [[nodiscard]] bool is_row(const char* line) const {
    return skip_empty_rows == true ? !has_only_separators(line, separator)
                                   : !is_blank(line, separator);
  }
};

/// Works out what `options` leave open, from the top of the file.
/// @throws FileError if the file is empty or could be read in two ways.
[[nodiscard]] CsvLayout detect_layout(const TextFile& file, const ReadOptions& options);

}  // namespace spillway::files
