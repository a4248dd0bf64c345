#pragma once

#include "runtime/io/files/numbers.hpp"
#include "runtime/io/files/text_file.hpp"

namespace spillway::files {

enum class Symmetry { general, symmetric, skew };

/// What the banner and the size line of a Matrix Market file say.
struct MarketHeader {
  bool is_array = false;
  bool is_pattern = false;
  ElementType type = ElementType::float64;  ///< That which holds any value of its field.
  Symmetry symmetry = Symmetry::general;
  Index rows = 0;
  Index cols = 0;
  Index entries = 0;  ///< In the file, before mirroring.
  Offset body = 0;    ///< Where they begin.

  /// For an array, how many values the file holds for the columns before `col`.
  [[nodiscard]] Index values_before(Index col) const;
};

/// @throws FileError if the header is malformed, complex or beyond `max_extent`.
[[nodiscard]] MarketHeader read_market_header(const TextFile& file);

}  // namespace spillway::files
