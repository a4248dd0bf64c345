// How a matrix is cut into blocks. Cuts follow from shapes and the block size, never from devices.
#pragma once

#include <algorithm>
#include <bit>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <spillway/types.hpp>
#include <vector>

namespace spillway::runtime {

struct Span {
  Index begin = 0, end = 0;

  [[nodiscard]] Index size() const { return end - begin; }
  [[nodiscard]] Span shifted(Index by) const { return {begin + by, end + by}; }
  /// Has no size, or a negative one, if they do not meet.
  [[nodiscard]] Span overlap(Span other) const {
    return {std::max(begin, other.begin), std::min(end, other.end)};
  }
  auto operator<=>(const Span&) const = default;
};

struct Rect {
  Span rows, cols;

  [[nodiscard]] bool empty() const { return rows.size() <= 0 || cols.size() <= 0; }
  [[nodiscard]] Index cells() const { return rows.size() * cols.size(); }
  [[nodiscard]] Rect transposed() const { return {cols, rows}; }
  [[nodiscard]] Rect overlap(const Rect& other) const {
    return {rows.overlap(other.rows), cols.overlap(other.cols)};
  }
  /// The same cells, counted from the corner of `outer`.
  [[nodiscard]] Rect within(const Rect& outer) const {
    return {rows.shifted(-outer.rows.begin), cols.shifted(-outer.cols.begin)};
  }
  auto operator<=>(const Rect&) const = default;
};

/// One extent, cut every `step` cells. Steps are powers of two, so that cuts of different matrices
/// nest. A slice keeps its parent's cuts, which makes its first part `phase` cells short.
///
/// The columns that hold a sparse matrix's entries have irregular cuts, with a part for each tile.
/// Those can be neither sliced, halved nor refined, and programs never see them.
class Cuts {
 public:
  /// In one piece.
  explicit Cuts(Index extent = 0);
  Cuts(Index extent, Index step, Index phase = 0);
  /// Irregular. No length may be 0.
  [[nodiscard]] static Cuts of_lengths(std::vector<Index> lengths);

  [[nodiscard]] bool is_regular() const { return !ends_; }
  [[nodiscard]] Index extent() const { return extent_; }
  [[nodiscard]] Index step() const { return step_; }
  [[nodiscard]] Index phase() const { return phase_; }
  [[nodiscard]] Index count() const {
    if (ends_) return std::ssize(*ends_);
    return extent_ == 0 ? 0 : find(extent_ - 1) + 1;
  }
  /// No part is longer than this.
  [[nodiscard]] Index longest() const { return std::min(step_, extent_); }
  /// The part that holds a position.
  [[nodiscard]] Index find(Index position) const {
    if (ends_) return std::ranges::upper_bound(*ends_, position) - ends_->begin();
    return (position + phase_) >> std::countr_zero(static_cast<std::uint64_t>(step_));
  }
  [[nodiscard]] Span operator[](Index part) const {
    if (ends_) return {part == 0 ? 0 : (*ends_)[part - 1], (*ends_)[part]};
    return Span{part * step_, (part + 1) * step_}.shifted(-phase_).overlap({0, extent_});
  }

  [[nodiscard]] Cuts slice(Span span) const { return {span.size(), step_, phase_ + span.begin}; }
  [[nodiscard]] Cuts halved() const { return {extent_, step_ / 2, phase_}; }
  [[nodiscard]] Cuts doubled() const { return {extent_, step_ * 2, phase_}; }
  /// Cuts that include these, and those of `other` too where the two nest.
  [[nodiscard]] Cuts refined_by(const Cuts& other) const;

  bool operator==(const Cuts& other) const {
    return extent_ == other.extent_ && step_ == other.step_ && phase_ == other.phase_ &&
           (ends_ == other.ends_ || (ends_ && other.ends_ && *ends_ == *other.ends_));
  }

 private:
  Index extent_, step_, phase_;
  std::shared_ptr<const std::vector<Index>> ends_;  ///< Of irregular parts.
};

struct Layout {
  Cuts rows, cols;

  [[nodiscard]] Index block_count() const { return rows.count() * cols.count(); }
  [[nodiscard]] Index cells() const { return rows.extent() * cols.extent(); }
  [[nodiscard]] Rect whole() const { return {{0, rows.extent()}, {0, cols.extent()}}; }
  [[nodiscard]] Layout transposed() const { return {cols, rows}; }
  /// Blocks are numbered in row-major order.
  [[nodiscard]] Rect block(Index index) const {
    return {rows[index / cols.count()], cols[index % cols.count()]};
  }
  /// The block that holds a rectangle's first cell.
  [[nodiscard]] Index find(const Rect& rect) const {
    return rows.find(rect.rows.begin) * cols.count() + cols.find(rect.cols.begin);
  }

  /// Calls `visit(index, part)` for each block that a non-empty rectangle meets.
  template <class Visit>
  void for_each_part(const Rect& rect, Visit visit) const {
    for (Index i = rows.find(rect.rows.begin); i <= rows.find(rect.rows.end - 1); ++i) {
      for (Index j = cols.find(rect.cols.begin); j <= cols.find(rect.cols.end - 1); ++j) {
        visit(i * cols.count() + j, rect.overlap({rows[i], cols[j]}));
      }
    }
  }

  bool operator==(const Layout&) const = default;
};

/// `blocks`, as the size of a table with an entry for each. A matrix that is never computed whole
/// may have any number. @throws OutOfMemory if no host could keep track of so many.
std::size_t table_size(Index blocks);

/// Of the largest square tile, with a side that is a power of two, that a block can hold.
Index tile_side(Index block_cells);

/// The cuts of a new matrix: full-width row panels if it is tall, tiles if it is wide or large and
/// square. One of middling size is cut further, for up to eight devices, while each block stays
/// worth a task.
Layout choose_layout(Index rows, Index cols, std::size_t cell_bytes, std::size_t block_bytes);

/// `layout`, spread further for the result of a long product, whose work outgrows its bytes.
Layout spread_product(const Layout& layout, std::size_t cell_bytes, std::size_t block_bytes);

/// Its rows' cuts, without the last halving that only passes gain from: for kernels that take much
/// the same time on a smaller block.
Cuts unspread_rows(const Layout& layout, std::size_t cell_bytes, std::size_t block_bytes);

/// `layout`, cut further if its blocks are larger than `block_bytes`.
Layout fit_layout(Layout layout, std::size_t cell_bytes, std::size_t block_bytes);

}  // namespace spillway::runtime
