#pragma once

#include <vector>

#include "runtime/io/files/csv/layout.hpp"
#include "runtime/io/files/source.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

/// The start of a record, and the number of rows before it.
struct Landmark {
  Offset offset = 0;
  Index row = 0;
};

/// Collective. A landmark for each chunk in which a row starts, and a last one for the table's end.
/// Each part reads only its own chunks.
[[nodiscard]] std::vector<Landmark> index_rows(const TextFile& file, const CsvLayout& layout,
                                               const Share& share);

}  // namespace spillway::files
