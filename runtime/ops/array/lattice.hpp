// Cells of two matrices that correspond. Each has a position along some axes, and a step along an
// axis is a fixed move in either matrix. Permutations, strided slices, broadcasts and most reshapes
// of arrays are all such.
#pragma once

#include <vector>

#include "runtime/graph/layout.hpp"

namespace spillway::runtime::array {

/// A cell of a matrix, or the way from one to another.
struct Move {
  Index rows = 0, cols = 0;

  [[nodiscard]] Move transposed() const { return {cols, rows}; }
  [[nodiscard]] Move times(Index count) const { return {rows * count, cols * count}; }
  [[nodiscard]] Move plus(Move other) const { return {rows + other.rows, cols + other.cols}; }
  [[nodiscard]] bool is_none() const { return rows == 0 && cols == 0; }
  bool operator==(const Move&) const = default;
};

/// Where something is in each of the two matrices.
struct Pairing {
  Move from, to;
};
using End = Move Pairing::*;

struct Lattice {
  struct Axis {
    Index extent;
    Pairing step;
  };

  Pairing first{};
  std::vector<Axis> axes{};

  [[nodiscard]] Index cells() const;
  /// The smallest rectangle with all its cells in one of the matrices.
  [[nodiscard]] Rect bounds(End end) const;
  /// Its cells that lie in a rectangle of one. The parts are few if, along each side of that
  /// matrix, every step is longer than all the shorter ones can reach.
  [[nodiscard]] std::vector<Lattice> within(End end, const Rect& rect) const;
  /// The same cells along as few axes as will do, each of which goes forwards in the second matrix.
  [[nodiscard]] Lattice simplified() const;
  /// For the transpose of one of the matrices.
  void transpose(End end);
};

/// Copies of a lattice, each moved by its own distance in either matrix. No two share a cell of the
/// second.
class Copies {
 public:
  /// There is at least one shift.
  explicit Copies(const Lattice& lattice, std::vector<Pairing> shifts = {Pairing{}});

  [[nodiscard]] const Lattice& lattice() const { return lattice_; }
  /// From the top of the second matrix down.
  [[nodiscard]] const std::vector<Pairing>& shifts() const { return shifts_; }
  [[nodiscard]] Index cells() const { return lattice_.cells() * std::ssize(shifts_); }
  /// Any one of their cells in the second matrix.
  [[nodiscard]] Move some_place() const { return lattice_.first.to.plus(shifts_[0].to); }
  // As those of one lattice.
  [[nodiscard]] Rect bounds(End end) const;
  [[nodiscard]] std::vector<Lattice> within(End end, const Rect& rect) const;
  void transpose(End end);

 private:
  Lattice lattice_;
  std::vector<Pairing> shifts_;
};

}  // namespace spillway::runtime::array
