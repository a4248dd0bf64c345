// What every operation says about itself. The planner and the builder know operations only so.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "runtime/core/types.hpp"
#include "runtime/graph/layout.hpp"
#include "runtime/graph/recycler.hpp"
#include "runtime/graph/view.hpp"

namespace spillway::runtime {

// See runtime/lowering.
class Builder;
class Fuser;
class Operands;
class Step;
struct Tile;

using TermId = std::uint32_t;

/// How an operation's cells can be had.
enum class Form : std::uint8_t {
  // These are cheap.
  cells,      ///< A reader's kernel computes any of them: see `fuse`.
  view,       ///< They are some of its input's: see `fuse` and `make`.
  expansion,  ///< `make` gives any rectangle from far fewer bytes, so a copy is never kept.
  // These do real work.
  reduction,     ///< It ends a fused kernel, or lies within one: see `reducing`.
  fused_blocks,  ///< A fused kernel makes any rectangle, and that may be its reader's: see `fuse`.
  blocks,        ///< `make` gives any block, so the value need never exist whole.
  whole          ///< Only `lower` gives them, and they are stored.
};

constexpr bool is_cheap(Form form) { return form <= Form::expansion; }

/// The sides of the largest rectangle that is asked for at once.
struct Grain {
  Index rows = std::numeric_limits<Index>::max(), cols = std::numeric_limits<Index>::max();

  static Grain of(const Layout& layout) { return {layout.rows.longest(), layout.cols.longest()}; }
  [[nodiscard]] Grain transposed() const { return {cols, rows}; }
  [[nodiscard]] Grain within(const Grain& other) const {
    return {std::min(rows, other.rows), std::min(cols, other.cols)};
  }
  bool operator==(const Grain&) const = default;
};

/// How an operation reads one of its inputs. An input that is not kept is computed again for each
/// request, so understating this costs time.
struct Reading {
  /// How many times over it asks for the input's cells; less than 1 if it asks for a part. Any
  /// overlap between requests, such as a halo, makes it more than 1.
  double passes = 1;
  /// Set if it asks for less than a block at a time.
  Grain grain{};
  /// Programs tend to need this input again, so it is worth keeping at once if they hold it.
  bool is_wanted_again = false;
  /// It takes the cells within the kernel that computes them: see `Input::end`.
  bool ends_kernel = false;
};

/// For `Reading::passes`.
inline double share_of(Index part, Index whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<Index>(whole, 1));
}

struct Reducing {
  Reduction reduction = Reduction::sum;
  Axis axis = Axis::whole;
  bool has_factor = false;  ///< Its second input: see `kernels::Output::factor`.
};

/// Takes down an operation's settings. With its class and its inputs they identify it: for merging
/// common parts of a graph, for finding a schedule, and for checking that ranks agree.
class Key {
 public:
  using Words = std::vector<std::uint64_t>;

  Key(Words& structure, Words& parameters) : structure_(&structure), parameters_(&parameters) {}

  /// Settings that may differ between two uses of one schedule. Nearly all are of this kind.
  template <class... Fields>
  void add(const Fields&... fields) {
    (put(*parameters_, fields), ...);
  }
  /// Settings that `Op::fuse` compiles into a kernel.
  template <class... Fields>
  void add_compiled(const Fields&... fields) {
    (put(*structure_, fields), ...);
  }

 private:
  template <class Field>
    requires std::is_integral_v<Field> || std::is_enum_v<Field>
  static void put(Words& to, Field field) {
    to.push_back(static_cast<std::uint64_t>(field));
  }
  static void put(Words& to, double field) { to.push_back(std::bit_cast<std::uint64_t>(field)); }
  static void put(Words& to, std::string_view text) {
    to.push_back(std::hash<std::string_view>{}(text));
  }
  static void put(Words& to, const Rect& rect) {
    for (const Index side : {rect.rows.begin, rect.rows.end, rect.cols.begin, rect.cols.end}) {
      put(to, side);
    }
  }

  Words* structure_;
  Words* parameters_;
};

/// An operation, less its inputs. It is immutable, and any thread may call it. Its result's type
/// and cuts are fixed by the function that makes its node, which is written beside it.
class Op {
 public:
  Op() = default;
  Op(const Op&) = delete;
  Op& operator=(const Op&) = delete;
  virtual ~Op() = default;

  /// For `explain` and errors. It outlives the operation.
  [[nodiscard]] virtual std::string_view name() const = 0;
  /// Adds every setting that does not follow from the inputs and the result's type and cuts.
  virtual void describe(Key& key) const = 0;

  [[nodiscard]] virtual Form form() const = 0;
  [[nodiscard]] virtual Reading reading(std::size_t /*input*/) const { return {}; }
  /// Set if it reads an input only where that says, and its tasks follow from its settings and the
  /// cuts alone. Sweeps through it can then be replayed, and planned by each rank for itself.
  [[nodiscard]] virtual std::optional<Window> window(std::size_t /*input*/,
                                                     const Layout& /*of_input*/) const {
    return std::nullopt;
  }
  /// Whether its tasks follow from its settings, the cuts, where its inputs' blocks lie and any
  /// sparse patterns among those inputs, and it waits for nothing. A rank that has planned it twice
  /// then repeats its own part of it.
  [[nodiscard]] virtual bool is_repeatable() const { return false; }
  /// The arithmetic for one cell, as the bytes that a device could read in that time.
  [[nodiscard]] virtual double work() const { return 0; }
  /// For `Form::reduction`. Without a factor, its parameters are then the divisor, and the weights
  /// of a row and of a column in a position.
  [[nodiscard]] virtual Reducing reducing() const { return {}; }
  /// For `Form::blocks`: whether it only moves cells, so that `make` can give a part of a block.
  /// Otherwise a part is cut from its block, since the order of a sum may depend on the shape.
  [[nodiscard]] virtual bool copies() const { return false; }
  /// Whether its result is its first input with some cells changed.
  [[nodiscard]] virtual bool updates() const { return false; }
  /// Whether later calls choose their method by finding it in the graph. Its node then keeps its
  /// inputs until the program evaluates it, so that the planner's choices change no such method.
  [[nodiscard]] virtual bool stays_visible() const { return false; }

  // The classes in runtime/lowering/forms.hpp supply those of these that a form does not need.

  /// Queues the tasks for the whole result, and returns its blocks.
  [[nodiscard]] virtual BlockTable lower(Builder& builder) const = 0;
  /// Adds the tasks for one block, with the bits that `lower` gives. One that `copies`, or is an
  /// `expansion`, may be asked for a part of a block, and a `view` for any rectangle.
  [[nodiscard]] virtual Tile make(const Operands& operands, const Rect& rect, Step& step) const = 0;
  /// Emits its cells into a fused program, and returns their value there.
  [[nodiscard]] virtual std::uint16_t fuse(Fuser& fuser, TermId term, const View& view) const = 0;
};

using OpPtr = std::shared_ptr<const Op>;

template <class Kind, class... Arguments>
[[nodiscard]] OpPtr make_op(Arguments&&... arguments) {
  return std::allocate_shared<Kind>(Recycler<Kind>(), std::forward<Arguments>(arguments)...);
}

}  // namespace spillway::runtime
