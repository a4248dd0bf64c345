// The names of columns, as they are written and as they are found again.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/io/files/csv/cells.hpp"

namespace spillway::files {

/// A line that reads back as a header, drops no column, and holds nothing that a spreadsheet would
/// run as a formula. Quotes see to that where they can, and else an apostrophe in front of a name.
[[nodiscard]] std::string spell_header(const std::vector<std::string>& names, char separator,
                                       bool has_rows);

/// The columns that have `name`, looking past such an apostrophe and the "#" of a comment. The case
/// of ASCII letters matters only if some column has the name exactly.
[[nodiscard]] std::vector<std::size_t> columns_named(std::string_view name,
                                                     const std::vector<Cell>& header);

}  // namespace spillway::files
