// Reading a matrix from a file in pieces, with memory that does not grow with the file.
#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <spillway/detail/operations.hpp>
#include <spillway/file_options.hpp>
#include <spillway/types.hpp>
#include <string>
#include <variant>
#include <vector>

namespace spillway::files {

using detail::ElementType;

/// This process's share of the readers of one file.
struct Share {
  int part = 0;
  int parts = 1;
  /// Collective; returns every part's bytes in order. Empty when `parts` is 1.
  std::function<std::vector<std::vector<std::byte>>(std::vector<std::byte>)> gather{};
};

/// What a file is read as. A table has names, and may have columns of text. An array has up
/// to 8 axes.
enum class Wanted { matrix, table, array };

/// What a `CsvTable` has beside its cells.
struct Captions {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> labels;

  bool operator==(const Captions&) const = default;
};

class DenseSource {
 public:
  virtual ~DenseSource() = default;

  [[nodiscard]] virtual ElementType type() const = 0;
  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual Index cols() const = 0;

  /// Stores the cells of a rectangle at `to`, row-major. Parses in parallel.
  /// Local, not collective. Calls come in ascending row order and may skip rows.
  /// @throws FileError for the first bad cell among them, on this part only.
  virtual void read(Index row_begin, Index row_end, Index col_begin, Index col_end,
                    std::byte* to) = 0;

  /// True if `read` must be asked for all columns.
  [[nodiscard]] virtual bool reads_whole_rows() const = 0;

  /// The same on every part. Empty unless a table was wanted.
  [[nodiscard]] virtual Captions captions() const { return {}; }
};

/// A NumPy array, as a matrix whose cells lie in the file as the array's do. So in Fortran order,
/// its rows count along the array's first axis fastest.
class ArraySource : public DenseSource {
 public:
  [[nodiscard]] virtual const std::vector<Index>& shape() const = 0;
  [[nodiscard]] virtual bool is_fortran_order() const = 0;

  /// Gives the matrix other extents, with as many cells. At first it has a row for each position of
  /// the first axis.
  virtual void fold(Index rows, Index cols) = 0;
};

/// Counted from 0 and in the file's order. Duplicates and zeros may occur.
struct Entries {
  std::vector<Index> rows;
  std::vector<Index> cols;
  std::vector<std::byte> values;
};

class SparseSource {
 public:
  virtual ~SparseSource() = default;

  [[nodiscard]] virtual ElementType type() const = 0;
  [[nodiscard]] virtual Index rows() const = 0;
  [[nodiscard]] virtual Index cols() const = 0;

  /// True if the file holds a dense matrix in an order that rules out a `DenseSource`. No cell then
  /// comes twice, so assign the values: adding them to 0 would lose the sign of -0.
  [[nodiscard]] virtual bool prefers_dense() const = 0;
  /// True if the values are truths, so that duplicates give 1 and not their sum.
  [[nodiscard]] virtual bool is_boolean() const { return false; }

  /// Replaces `batch` with the next entries of this part of the file, from up to 32 MiB of it, or
  /// returns false at its end. The parts in order give the same sequence whatever their number.
  /// Local.
  /// @throws FileError on this part only.
  virtual bool next(Entries& batch) = 0;

  /// Collective, once `next` has returned false or thrown on every part.
  /// @throws FileError on every part: the first that `next` threw, or one for a wrong total.
  virtual void finish() = 0;
};

using Source = std::variant<std::unique_ptr<DenseSource>, std::unique_ptr<SparseSource>>;

/// How a file is read. Neither field changes the result.
struct ReadSettings {
  /// Where pipes, gzip, UTF-16 and .npz are unpacked; if empty, $TMPDIR, else /var/tmp.
  std::filesystem::path scratch_folder{};
  /// The text that one task parses, which should fit in a core's cache. Equal on every part.
  std::size_t chunk_bytes = std::size_t{256} << 10U;
};

/// Collective. Learns the shape and any labels, for which each part may scan its own share of the
/// file. A table is always a `DenseSource`. With no `type`, the cells have the file's own.
/// @throws the same FileError on every part; ArgumentError for a bad option, before any `gather`.
[[nodiscard]] Source open_source(const std::filesystem::path& path, const ReadOptions& options,
                                 std::optional<ElementType> type, const Share& share,
                                 const ReadSettings& settings = {}, Wanted wanted = Wanted::matrix);

}  // namespace spillway::files
