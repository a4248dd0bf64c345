#pragma once

#include <optional>
#include <spillway/types.hpp>
#include <string>
#include <variant>
#include <vector>

namespace spillway {

/// `csv` covers any separator. libsvm's label is the matrix's last column.
enum class Format { csv, npy, matrix_market, libsvm };

/// A column of a CSV file: its number, counted from 0, or its name in the header.
using CsvColumn = std::variant<Index, std::string>;

/// Set fields by name: `{.skip_rows = 2, .columns = {"age", "income"}}`.
struct ReadOptions {
  std::optional<Format> format{};   ///< Follows the extension when unset.
  std::optional<char> separator{};  ///< CSV. Detected when unset.
  std::optional<bool> header{};     ///< CSV. Detected when unset.
  /// libsvm: the columns before the label. When unset, as many as the largest index needs.
  std::optional<Index> features{};
  /// CSV: lines to ignore at the top of the file, blank ones included.
  Index skip_rows = 0;
  /// CSV: the columns to read, in this order; all of them when empty. The others may hold text.
  std::vector<CsvColumn> columns{};
  /// CSV: '.' or ','. Detected when unset.
  std::optional<char> decimal_mark{};
  /// CSV: whether a line of separators only is skipped, or is a row of NaN. An error when unset.
  std::optional<bool> skip_empty_rows{};
  /// libsvm: indices count from 0 rather than 1.
  bool zero_based = false;
};

struct WriteOptions {
  std::optional<Format> format{};     ///< Follows the extension when unset.
  std::optional<char> separator{};    ///< CSV. When unset, a tab for ".tsv" and else a comma.
  std::vector<std::string> header{};  ///< CSV: a name for each column, or none for no header.
};

}  // namespace spillway
