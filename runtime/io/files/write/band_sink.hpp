#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>

#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/numbers.hpp"
#include "runtime/io/files/write/replacement.hpp"

namespace spillway::files {

/// Rows in CSR form.
struct SparseBand {
  std::span<const Index> offsets;
  std::span<const Index> columns;
  const std::byte* values;

  [[nodiscard]] Index rows() const { return std::ssize(offsets) - 1; }
  [[nodiscard]] Index offset(Index row) const { return offsets[static_cast<std::size_t>(row)]; }
  [[nodiscard]] Index column(Index entry) const { return columns[static_cast<std::size_t>(entry)]; }
};

/// The common part of the writers: it owns the file, and sees that the bands add up to the matrix.
class BandSink : public Sink {
 public:
  void write_dense(Index row_count, const std::byte* row_major) final;
  void write_sparse(std::span<const Index> offsets, std::span<const Index> columns,
                    const std::byte* values) final;
  void commit() final;

 protected:
  /// How many numbers one task formats.
  static constexpr Index task_cells = 16384;
  /// How many cells are held at once where a band must be converted.
  static constexpr Index slice_cells = Index{1} << 21U;

  explicit BandSink(const Outgoing& matrix) : matrix_(matrix), output_(matrix.path) {}

  [[nodiscard]] const Outgoing& matrix() const { return matrix_; }
  [[nodiscard]] Replacement& output() { return output_; }
  [[nodiscard]] Index cell_bytes() const { return static_cast<Index>(size_of(matrix_.type)); }
  /// The rows in a slice; one at least.
  [[nodiscard]] Index slice_rows() const;

  /// Bands are never empty.
  virtual void put_dense(Index first_row, Index row_count, const std::byte* cells) = 0;
  /// By default, fills in the zeros and calls `put_dense`.
  virtual void put_sparse(Index first_row, const SparseBand& band);
  virtual void put_end() {}

  /// Cuts `count` items into ranges of `step`, formats them in parallel and writes them in order.
  void put_text(Index count, Index step,
                const std::function<void(Index begin, Index end, std::string& text)>& format);

 private:
  Outgoing matrix_;
  Replacement output_;
  Index rows_written_ = 0;
  Index entries_written_ = 0;
};

}  // namespace spillway::files
