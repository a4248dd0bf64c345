#pragma once

#include <optional>
#include <spillway/types.hpp>
#include <string>
#include <variant>
#include <vector>

namespace spillway {

/// `csv` covers any separator. libsvm's label is the matrix's last column.
enum class Format { csv, npy, matrix_market, libsvm, npz };

/// A column of a CSV file: its name in the header, or its number. Numbers count the cells of a line
/// from 0, so a column of row labels is number 0.
using CsvColumn = std::variant<Index, std::string>;

/// Set fields by name: `{.skip_rows = 2, .columns = {"age", "income"}}`.
struct ReadOptions {
  std::optional<Format> format{};   ///< Follows the extension, or else the bytes, when unset.
  std::optional<char> separator{};  ///< CSV. Detected when unset.
  std::optional<bool> header{};     ///< CSV. Detected when unset.
  /// libsvm: the columns before the label. When unset, as many as the largest index needs.
  std::optional<Index> features{};
  /// CSV: lines to ignore at the top of the file, blank ones included.
  Index skip_rows = 0;
  /// CSV: the columns to read, in this order; all but row labels when empty. The others may hold
  /// text.
  std::vector<CsvColumn> columns{};
  /// CSV: '.' or ','. Detected when unset.
  std::optional<char> decimal_mark{};
  /// CSV: whether an empty row is skipped, or is a row of NaN. That is a line of separators only,
  /// or a blank line in a table of one column. When unset, they are skipped at the end of the
  /// table, and an error within it.
  std::optional<bool> skip_empty_rows{};
  /// libsvm: indices count from 0 rather than 1. A file whose comments say so needs no option.
  bool zero_based = false;
  /// .npz: the name of the array to read. When unset, the only one, or SciPy's sparse matrix.
  std::optional<std::string> array{};
  /// `read_table`: columns that hold labels, even if those look like numbers, as postcodes do.
  std::vector<CsvColumn> text_columns{};
  /// `read_table`: the most labels that a column may have. `float` can number at most 2^24.
  Index max_labels = 100'000;
  /// CSV: cells that mark a gap, such as "?" or "-999". In a column of text they take the place of
  /// "NA", "None" and the like. An empty cell is always a gap.
  std::vector<std::string> missing{};
  /// Of text without a byte-order mark, as iconv names it, such as "windows-1252". UTF-8 if unset.
  std::optional<std::string> encoding{};
};

struct WriteOptions {
  std::optional<Format> format{};   ///< Follows the extension when unset.
  std::optional<char> separator{};  ///< CSV. When unset, a tab for ".tsv" and else a comma.
  /// CSV: a name for each column, or none for no header. One that a spreadsheet would run as a
  /// formula gets an apostrophe in front, which `ReadOptions::columns` looks past.
  std::vector<std::string> header{};
  /// CSV with a header: each column's labels, as in a `CsvTable`, to write in place of their
  /// numbers. Gaps are then empty, and an apostrophe goes before any name or label that a
  /// spreadsheet would not keep as text. `read_table` takes it off.
  std::vector<std::vector<std::string>> labels{};
};

}  // namespace spillway
