// Computing a dense expression at the entries of a pattern, and nowhere else: it is rewritten as
// the same functions of columns that have a cell for each entry.
#include <algorithm>

#include "runtime/graph/iteration.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/product.hpp"
#include "runtime/ops/slice.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/sparse/picks.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::runtime::sparse {
namespace {

class Rewriter {
 public:
  explicit Rewriter(const Tiles& tiles) : tiles_(&tiles) {}

  Handle visit(const Handle& matrix, View view) {
    view = (matrix.transposed ? view.transposed() : view).broadcast_from(matrix.node->layout());
    const auto known = std::ranges::find_if(
        known_, [&](const Known& its) { return its.node == matrix.node && its.view == view; });
    if (known != known_.end()) return known->column;
    Handle column = rewrite(matrix.node, view);
    known_.push_back({matrix.node, view, column});
    return column;
  }

 private:
  struct Known {
    std::shared_ptr<Node> node;
    View view;
    Handle column;
  };

  Handle rewrite(const std::shared_ptr<Node>& node, const View& view) {
    const ElementType type = node->type();
    const auto expression = Iteration::state_of(node).expression;
    if (const auto* constant = op_as<Constant>(expression)) return filled(type, constant->bits);
    if (const auto* densify = op_as<Densify>(expression)) {
      const Tiles other(*node, *expression);
      if (view != View{}.broadcast_from(node->layout()) || !other.shares_pattern_with(*tiles_)) {
        return pick_entries(*tiles_, other, view, densify->marks);
      }
      return densify->marks ? filled(type, bits_of(type, 1)) : other.values;
    }
    if (const auto* slice = op_as<Slice>(expression)) {
      return visit(expression->inputs[0], {{view.row.follows, view.row.offset + slice->row},
                                           {view.col.follows, view.col.offset + slice->col}});
    }
    // Whatever has fewer cells than there are entries is cheaper to compute whole.
    if (node->layout().cells() < tiles_->entries()) return picked(node, view);
    if (const auto* product = op_as<Product>(expression); product && product->stays_visible()) {
      return pick_dots(*tiles_, expression->inputs[0], expression->inputs[1], view);
    }
    if (const auto* map = op_as<Map>(expression)) {
      std::vector<Handle> columns;
      for (const Handle& input : expression->inputs) columns.push_back(visit(input, view));
      return make_map(map->operation, type, std::move(columns));
    }
    return picked(node, view);
  }

  [[nodiscard]] Handle picked(const std::shared_ptr<Node>& node, const View& view) const {
    return make_cast(pick_cells(*tiles_, as_terms({node}), view), node->type());
  }

  [[nodiscard]] Handle filled(ElementType type, std::uint64_t bits) const {
    return make_constant(tiles_->engine(), type, tiles_->values.node->layout(), bits);
  }

  const Tiles* tiles_;
  std::vector<Known> known_;
};

}  // namespace

Tiles sample(const Handle& dense, const Tiles& tiles) {
  if (tiles.count() == 0) return converted(tiles, dense.node->type());
  return tiles.with_values(Rewriter(tiles).visit(dense, {}));
}

Tiles converted(const Tiles& tiles, ElementType type) {
  return tiles.with_values(make_cast(tiles.values, type));
}

Tiles widened(const Tiles& tiles) { return converted(tiles, kernels::running_type(tiles.type())); }

}  // namespace spillway::runtime::sparse
