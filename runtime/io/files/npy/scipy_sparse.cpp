// Every form keeps its values in the array "data". They differ in how a value's place there gives
// its row and column.
#include "runtime/io/files/npy/scipy_sparse.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>
#include <exception>
#include <utility>
#include <vector>

#include "runtime/io/files/formats.hpp"
#include "runtime/io/files/parallel.hpp"

namespace spillway::files {
namespace {

constexpr Index batch_entries = Index{1} << 20U;

/// The cells of an array, in the file's order.
class FlatArray {
 public:
  FlatArray(const NpzArchive& archive, std::string_view name,
            std::optional<ElementType> type = ElementType::int64, std::size_t dimensions = 1) {
    auto [file, header] = archive.unpack(name, {dimensions, dimensions});
    name_ = file.name();
    shape_ = header.shape;
    is_fortran_order_ = header.is_fortran_order;
    is_boolean_ = header.type.cells == ElementType::boolean;
    header.shape = {header.cells()};
    cells_ = open_npy(std::move(file), header, type);
  }

  [[nodiscard]] ElementType type() const { return cells_->type(); }
  [[nodiscard]] Index size() const { return cells_->rows(); }
  [[nodiscard]] Index extent(std::size_t axis) const { return shape_[axis]; }
  [[nodiscard]] bool is_fortran_order() const { return is_fortran_order_; }
  [[nodiscard]] bool is_boolean() const { return is_boolean_; }

  void read(Index begin, Index end, void* to) const {
    cells_->read(begin, end, 0, 1, static_cast<std::byte*>(to));
  }

  /// @throws FileError unless each is in [`least`, `most`].
  [[nodiscard]] std::vector<Index> indices(Index begin, Index end, Index least, Index most) const {
    std::vector<Index> all(static_cast<std::size_t>(end - begin));
    read(begin, end, all.data());
    const auto bad = std::ranges::find_if(all, [&](Index i) { return i < least || i > most; });
    if (bad == all.end()) return all;
    fail(fmt::format("cell [{}] is {}; it must be from {} to {}", begin + (bad - all.begin()), *bad,
                     least, most));
  }

  void require_size(Index wanted) const {
    if (size() != wanted)
      fail(fmt::format("has {} cells where the matrix needs {}", size(), wanted));
  }

  [[noreturn]] void fail(std::string_view message) const { fail_file(name_, message); }

 private:
  std::string name_;
  std::vector<Index> shape_;
  bool is_fortran_order_ = false;
  bool is_boolean_ = false;
  std::unique_ptr<DenseSource> cells_;
};

struct Opening {
  const NpzArchive& archive;
  Index rows, cols;
  std::optional<ElementType> type;
  const Share& share;
};

/// Each part takes an equal range of the values.
class ScipySource : public SparseSource {
 public:
  [[nodiscard]] ElementType type() const final { return data_.type(); }
  [[nodiscard]] Index rows() const final { return rows_; }
  [[nodiscard]] Index cols() const final { return cols_; }
  [[nodiscard]] bool prefers_dense() const final { return false; }
  [[nodiscard]] bool is_boolean() const final { return data_.is_boolean(); }

  void finish() final {
    run_on_all_parts(share_, [&] {
      if (failure_) std::rethrow_exception(failure_);
    });
  }

  bool next(Entries& batch) final {
    if (failure_) std::rethrow_exception(failure_);
    const Index first = first_of(share_.part);
    const Index last = first_of(share_.part + 1);
    try {
      batch.rows.clear();
      while (batch.rows.empty() && first + done_ < last) {
        const Index begin = first + done_;
        const Index end = std::min(begin + batch_entries, last);
        batch.values.resize(static_cast<std::size_t>(end - begin) * value_bytes_);
        data_.read(begin, end, batch.values.data());
        locate(begin, end, batch);
        done_ = end - first;
      }
    } catch (...) {
      failure_ = std::current_exception();
      throw;
    }
    return !batch.rows.empty();
  }

 protected:
  ScipySource(const Opening& opening, std::size_t data_dimensions)
      : rows_(opening.rows),
        cols_(opening.cols),
        data_(opening.archive, "data", opening.type, data_dimensions),
        value_bytes_(size_of(data_.type())),
        share_(opening.share) {}

  [[nodiscard]] const FlatArray& data() const { return data_; }
  [[nodiscard]] std::size_t value_bytes() const { return value_bytes_; }

  /// How many of the values are in use.
  [[nodiscard]] virtual Index count() const { return data_.size(); }
  /// Sets the rows and columns of the batch, whose values are [`begin`, `end`).
  virtual void locate(Index begin, Index end, Entries& batch) const = 0;

 private:
  [[nodiscard]] Index first_of(int part) const {
    return count() / share_.parts * part + std::min<Index>(part, count() % share_.parts);
  }

  Index rows_;
  Index cols_;
  FlatArray data_;
  std::size_t value_bytes_;
  Share share_;
  Index done_ = 0;
  std::exception_ptr failure_;
};

class CooSource final : public ScipySource {
 public:
  explicit CooSource(const Opening& opening)
      : ScipySource(opening, 1), row_(opening.archive, "row"), col_(opening.archive, "col") {
    row_.require_size(data().size());
    col_.require_size(data().size());
  }

 private:
  void locate(Index begin, Index end, Entries& batch) const override {
    batch.rows = row_.indices(begin, end, 0, rows() - 1);
    batch.cols = col_.indices(begin, end, 0, cols() - 1);
  }

  FlatArray row_;
  FlatArray col_;
};

/// CSR and CSC, whose lines are rows or columns, and BSR, which is CSR with a block for a value.
class CompressedSource final : public ScipySource {
 public:
  CompressedSource(const Opening& opening, bool by_columns, bool has_blocks)
      : ScipySource(opening, has_blocks ? 3 : 1),
        by_columns_(by_columns),
        height_(has_blocks ? data().extent(1) : 1),
        width_(has_blocks ? data().extent(2) : 1),
        starts_(opening.archive, "indptr"),
        indices_(opening.archive, "indices") {
    if (height_ == 0 || width_ == 0 || rows() % height_ != 0 || cols() % width_ != 0) {
      data().fail(
          fmt::format("has blocks of {} x {}, which do not tile the matrix", height_, width_));
    }
    if (has_blocks && data().is_fortran_order()) {
      data().fail("has its blocks in Fortran order; save the matrix's tocsr()");
    }
    starts_.require_size((by_columns ? cols() : rows() / height_) + 1);
    indices_.require_size(data().extent(0));
    check_starts();
  }

 private:
  void check_starts() {
    if (start_of(0) != 0) starts_.fail("does not start with 0");
    for (Index line = 0; line + 1 < starts_.size(); line += batch_entries) {
      const std::vector<Index> starts = starts_from(line, starts_.size());
      if (const auto fall = std::ranges::is_sorted_until(starts); fall != starts.end()) {
        starts_.fail(fmt::format("cell [{}] is less than the one before it",
                                 line + (fall - starts.begin())));
      }
      blocks_ = starts.back();
    }
  }

  /// The starts of some lines before `end`, and the end of the last of them.
  [[nodiscard]] std::vector<Index> starts_from(Index line, Index end) const {
    return starts_.indices(line, std::min(line + batch_entries + 1, end), 0, indices_.size());
  }

  [[nodiscard]] Index start_of(Index line) const { return starts_from(line, line + 1).front(); }

  [[nodiscard]] Index line_of(Index block) const {
    Index low = 0;
    for (Index high = starts_.size() - 1; high - low > 1;) {
      const Index middle = low + (high - low) / 2;
      (start_of(middle) <= block ? low : high) = middle;
    }
    return low;
  }

  [[nodiscard]] std::vector<Index> lines_of(Index begin, Index end) const {
    std::vector<Index> lines;
    lines.reserve(static_cast<std::size_t>(end - begin));
    const Index last = line_of(end - 1);
    for (Index line = line_of(begin); line <= last;) {
      const std::vector<Index> starts = starts_from(line, last + 2);
      for (std::size_t i = 1; i < starts.size(); ++i) {
        lines.resize(static_cast<std::size_t>(std::min(starts[i], end) - begin), line++);
      }
    }
    return lines;
  }

  [[nodiscard]] Index count() const override { return blocks_ * height_ * width_; }

  void locate(Index begin, Index end, Entries& batch) const override {
    const Index area = height_ * width_;
    const Index first = begin / area;
    const Index stop = (end - 1) / area + 1;
    std::vector<Index> lines = lines_of(first, stop);
    std::vector<Index> across =
        indices_.indices(first, stop, 0, (by_columns_ ? rows() : cols() / width_) - 1);
    if (area == 1) {
      batch.rows = std::move(by_columns_ ? across : lines);
      batch.cols = std::move(by_columns_ ? lines : across);
      return;
    }
    batch.cols.clear();
    for (Index i = begin; i < end; ++i) {
      const auto block = static_cast<std::size_t>(i / area - first);
      batch.rows.push_back(lines[block] * height_ + i % area / width_);
      batch.cols.push_back(across[block] * width_ + i % width_);
    }
  }

  bool by_columns_;
  Index height_;
  Index width_;
  FlatArray starts_;
  FlatArray indices_;
  Index blocks_ = 0;
};

/// Each row of the data is a diagonal, with a value for every column, even outside the matrix.
class DiaSource final : public ScipySource {
 public:
  explicit DiaSource(const Opening& opening)
      : ScipySource(opening, 2), offsets_(opening.archive, "offsets") {
    offsets_.require_size(data().extent(0));
  }

 private:
  void locate(Index begin, Index end, Entries& batch) const override {
    const bool is_by_column = data().is_fortran_order();
    const Index length = data().extent(is_by_column ? 0 : 1);
    const Index first = is_by_column ? 0 : begin / length;
    const std::vector<Index> offsets = offsets_.indices(
        first, is_by_column ? length : (end - 1) / length + 1, -max_extent, max_extent);
    batch.cols.clear();
    for (Index i = begin; i < end; ++i) {
      const Index diagonal = is_by_column ? i % length : i / length;
      const Index col = is_by_column ? i / length : i % length;
      const Index row = col - offsets[static_cast<std::size_t>(diagonal - first)];
      if (row < 0 || row >= rows() || col >= cols()) continue;
      std::memmove(&batch.values[batch.rows.size() * value_bytes()],
                   &batch.values[static_cast<std::size_t>(i - begin) * value_bytes()],
                   value_bytes());
      batch.rows.push_back(row);
      batch.cols.push_back(col);
    }
    batch.values.resize(batch.rows.size() * value_bytes());
  }

  FlatArray offsets_;
};

}  // namespace

bool holds_scipy_sparse(const NpzArchive& archive) {
  return archive.contains("format") && archive.contains("shape") && archive.contains("data");
}

std::unique_ptr<SparseSource> open_scipy_sparse(const NpzArchive& archive,
                                                std::optional<ElementType> type,
                                                const Share& share) {
  const std::string form = archive.read_word("format");
  const FlatArray shape(archive, "shape");
  if (shape.size() != 2) {
    archive.fail(
        fmt::format("the sparse array has {} dimensions; reshape it to two", shape.size()));
  }
  const std::vector<Index> extents = shape.indices(0, 2, 0, max_extent);
  const Opening opening{archive, extents[0], extents[1], type, share};
  if (form == "coo") return std::make_unique<CooSource>(opening);
  if (form == "dia") return std::make_unique<DiaSource>(opening);
  if (form == "csr" || form == "csc" || form == "bsr") {
    return std::make_unique<CompressedSource>(opening, form == "csc", form == "bsr");
  }
  archive.fail(
      fmt::format("holds a sparse matrix of the unknown form {}; save its tocsr()", excerpt(form)));
}

}  // namespace spillway::files
