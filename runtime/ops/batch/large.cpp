// Large matrices are taken out of their batch one by one.
#include <optional>
#include <unordered_map>
#include <utility>

#include "runtime/ops/assemble.hpp"
#include "runtime/ops/batch/batch.hpp"
#include "runtime/ops/matching.hpp"
#include "runtime/ops/slice.hpp"

namespace spillway::runtime::batch {
namespace {

/// Some rows of a value, and of the values below it.
class Band {
 public:
  explicit Band(Span rows) : rows_(rows) {}

  Handle of(const Handle& matrix) {
    std::optional<Handle> own = rebuilt(matrix);
    return own ? std::move(*own) : make_slice(matrix, {rows_, {0, cols(matrix)}});
  }

 private:
  /// Nothing unless a stack with those rows as a part lies below, by steps that keep rows apart.
  std::optional<Handle> rebuilt(const Handle& matrix) {
    if (matrix.transposed) return std::nullopt;
    if (const auto known = seen_.find(matrix.node.get()); known != seen_.end()) {
      return known->second;
    }
    std::optional<Handle> band = stacked_part(matrix, rows_);
    if (!band) band = on_rebuilt_inputs(matrix);
    return seen_[matrix.node.get()] = std::move(band);
  }

  std::optional<Handle> on_rebuilt_inputs(const Handle& matrix) {
    const auto expression = pending_expression(matrix);
    if (!expression) return std::nullopt;
    const auto* map = op_as<Map>(expression);
    const bool reduces_rows =
        expression->op->form() == Form::reduction && expression->op->reducing().axis == per_row;
    const auto leads = [&](const Handle& input) {
      return rows(input) == rows(matrix) && (reduces_rows || cols(input) == cols(matrix)) &&
             rebuilt(input);
    };
    if ((map == nullptr && !reduces_rows) || std::ranges::none_of(expression->inputs, leads)) {
      return std::nullopt;
    }
    std::vector<Handle> inputs;
    for (const Handle& input : expression->inputs) {
      inputs.push_back(rows(input) == 1 ? input : of(input));
    }
    const ElementType type = matrix.node->type();
    if (map != nullptr) return make_map(map->operation, type, std::move(inputs));
    if (inputs[0].transposed) return std::nullopt;
    const Layout layout{layout_of(inputs[0]).rows, Cuts(1)};
    return make_node(type, layout, {expression->op, std::move(inputs)});
  }

  Span rows_;
  std::unordered_map<const Node*, std::optional<Handle>> seen_;
};

}  // namespace

Handle matrix_at(const Batch& batch, Index place) {
  const auto& [matrix, item] = batch;
  Handle band =
      item.pitch == 0 ? matrix : Band({place * item.pitch, (place + 1) * item.pitch}).of(matrix);
  return item.down.cols != 0 ? make_transpose(std::move(band)) : band;
}

}  // namespace spillway::runtime::batch
