// Telling titles and names from data. A line that could be data is never dropped.
#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include "runtime/files/csv/cells.hpp"
#include "runtime/files/csv/sample.hpp"

namespace spillway::files {

[[nodiscard]] std::vector<Cell> split_cells(std::string_view record, char separator);

/// How many of the sample's records are titles or comments above the table.
[[nodiscard]] std::size_t count_titles(const CsvSample& sample);

/// Whether the `cells` of the table's first record are names, judging by those in `columns`.
/// @throws FileError if they are neither names nor values.
[[nodiscard]] bool detect_header(const CsvSample& sample, const std::vector<Cell>& cells,
                                 const std::vector<std::size_t>& columns);

}  // namespace spillway::files
