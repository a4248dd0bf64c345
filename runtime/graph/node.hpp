#pragma once

#include <atomic>
#include <cstdint>
#include <limits>
#include <memory>
#include <mutex>
#include <spillway/detail/untyped.hpp>
#include <vector>

#include "kernels/types/elements.hpp"
#include "runtime/graph/layout.hpp"
#include "scheduler/block.hpp"

namespace spillway::runtime {

using detail::ElementType;
using detail::Engine;
using detail::Handle;
using detail::Node;
using detail::Operation;
using detail::Reduction;
using kernels::size_of;

struct SparseLayout;

/// The blocks of a value whose tasks have been submitted, in its layout's order.
using Blocks = std::vector<scheduler::BlockPtr>;
using BlocksPtr = std::shared_ptr<const Blocks>;

enum class Kind : std::uint8_t {
  // Recipes: any cell is cheap to make again from the inputs.
  constant,  ///< Every cell is `bits`.
  iota,      ///< A column of its row numbers.
  map,       ///< `operation`, cell by cell, with broadcasting.
  densify,   ///< The cells of a sparse input; or if `bits` is set, 1 for each of its entries.
  slice,     ///< The input from cell (`row`, `col`) on.
  // The rest do real work.
  reduce,    ///< `reduction` on `axis`. A position is i * `row` + j * `col`; `bits` is a divisor.
  product,   ///< Of two matrices, neither a vector. With `bits` set it is short: see `is_short`.
  solve,     ///< The transpose of the solution. `bits` is the tolerance, as a `double`.
  assemble,  ///< Each input, broadcast over its place.
  diagonal
};

constexpr bool is_recipe(Kind kind) { return kind <= Kind::slice; }

/// Whether a kernel of its own makes any one block, which a fused kernel can then load.
constexpr bool is_made_by_blocks(Kind kind) {
  return kind == Kind::product || kind == Kind::densify;
}

/// What a node computes, apart from its inputs.
struct Formula {
  Kind kind = Kind::constant;
  Operation operation = Operation::negate;
  Reduction reduction = Reduction::sum;
  Axis axis = Axis::whole;
  std::uint64_t bits = 0;
  Index row = 0, col = 0;

  bool operator==(const Formula&) const = default;
};

/// Whether it is a product of many rows with a small matrix. Only fused kernels compute those, so
/// their bits are the same wherever they are used.
constexpr bool is_short(const Formula& formula) {
  return formula.kind == Kind::product && formula.bits != 0;
}

struct Place {
  Rect rect;
  bool overwrites = false;  ///< It may overlap earlier places, and then wins.
};

/// Transposes are flags on the inputs, not nodes.
struct Expression {
  Formula formula;
  std::vector<Handle> inputs{};
  std::vector<Place> places{};
};

}  // namespace spillway::runtime

/// A value in the graph: an expression until it is stored, and only blocks from then on, so a chain
/// of stored values does not keep its past alive. Thread-safe.
class spillway::detail::Node {
 public:
  struct State {
    std::shared_ptr<const runtime::Expression> expression;
    runtime::BlocksPtr blocks;
  };

  /// What a sparse node has besides. Its `layout()` is the one that it would have if it were dense.
  struct Sparse {
    std::shared_ptr<const runtime::SparseLayout> layout;
    std::mutex mutex;
    std::shared_ptr<Node> transpose;
    std::shared_ptr<Node> local_transpose;  ///< Made by this rank alone, for its `parfor` bodies.
  };

  Node(std::shared_ptr<Engine> engine, ElementType type, runtime::Layout layout, State state,
       std::shared_ptr<const runtime::SparseLayout> sparse_layout = nullptr);
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  ~Node();

  [[nodiscard]] const std::shared_ptr<Engine>& engine() const { return engine_; }
  [[nodiscard]] ElementType type() const { return type_; }
  [[nodiscard]] const runtime::Layout& layout() const { return layout_; }
  /// Null if it is dense.
  [[nodiscard]] Sparse* sparse() const { return sparse_.get(); }
  [[nodiscard]] std::size_t size_bytes() const { return size_bytes_; }

  /// Whether the calling thread is running a `parfor` iteration that did not make this node. It
  /// must then leave the node as it is, or other iterations' bits would depend on timing.
  [[nodiscard]] bool frozen() const;

  /// Whether its runtime has other ranks that know nothing of it, since a `parfor` body made it or
  /// something below it.
  [[nodiscard]] bool local() const { return local_; }

  /// The references to a node, less those from expressions that `parfor` bodies have left behind.
  /// Plans depend on it, and only one rank has each of those.
  [[nodiscard]] static long holders(const std::shared_ptr<Node>& node) {
    return node.use_count() - node->foreign_users_;
  }

  [[nodiscard]] State state() const;
  /// Does nothing if another thread has stored it first.
  void store(runtime::BlocksPtr blocks);

  /// At least the length of the longest chain of expressions below it; 0 once it is stored.
  [[nodiscard]] int depth() const { return depth_.load(std::memory_order_relaxed); }
  /// At least the bytes of the stored values that it keeps alive: its own once it is stored.
  [[nodiscard]] std::size_t retained_bytes() const {
    return retained_bytes_.load(std::memory_order_relaxed);
  }
  /// Works both bounds out again from the inputs'.
  void refresh_bounds();

  /// Notes that it has been computed without being stored, and says whether it had been before.
  bool note_fused() { return fused_.exchange(true, std::memory_order_relaxed); }
  [[nodiscard]] bool was_fused() const { return fused_.load(std::memory_order_relaxed); }

  /// Whether its cells are known to be whole numbers in [0, `extent`).
  [[nodiscard]] bool names_places_below(Index extent) const { return places_below_ <= extent; }
  void note_places_below(Index extent) { places_below_ = extent; }

 private:
  void count_as_foreign_user(const State& state, int change) const;

  std::shared_ptr<Engine> engine_;  // First, so that it outlives the blocks.
  ElementType type_;
  runtime::Layout layout_;
  std::unique_ptr<Sparse> sparse_;
  std::size_t size_bytes_;
  std::uint64_t iteration_;
  bool local_ = false;
  std::atomic<int> foreign_users_{0};
  std::atomic<int> depth_{0};
  std::atomic<std::size_t> retained_bytes_{0};
  std::atomic<bool> fused_{false};
  std::atomic<Index> places_below_{std::numeric_limits<Index>::max()};
  mutable std::mutex mutex_;
  State state_;
};

namespace spillway::runtime {

/// A handle's cuts, as its holder sees them.
inline Layout layout_of(const Handle& handle) {
  return handle.transposed ? handle.node->layout().transposed() : handle.node->layout();
}

}  // namespace spillway::runtime
