// Operations that move entries, and conversions on the device.
#include <fmt/format.h>

#include <map>
#include <spillway/errors.hpp>

#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/ops/places.hpp"
#include "runtime/ops/sparse/operations.hpp"
#include "runtime/ops/sparse/runs.hpp"

namespace spillway::runtime::sparse {
namespace {

using detail::cols;
using detail::rows;

Runs runs_like(const Handle& matrix, Index row_count, Index col_count) {
  return {matrix.node->engine(), matrix.node->type(), row_count, col_count};
}

/// Adds `rect` of a sparse matrix, as its handle sees it, with its corner at (`row`, `col`).
void add_part(Runs& runs, const Handle& matrix, const Rect& rect, Index row, Index col) {
  runs.add(Tiles(matrix.node), {.rect = matrix.transposed ? rect.transposed() : rect,
                                .transposed = matrix.transposed,
                                .row = row - rect.rows.begin,
                                .col = col - rect.cols.begin});
}

void add_whole(Runs& runs, const Handle& matrix, Index row, Index col) {
  add_part(runs, is_sparse(matrix) ? matrix : sparsify(matrix), layout_of(matrix).whole(), row,
           col);
}

/// A pending value that nothing else holds, so that computing a part of it stores no more than that
/// part, and changes nothing that later plans could notice. What would not be worth computing again
/// for each part is stored first.
class PrivateCopy {
 public:
  Handle of(const Handle& matrix) {
    std::shared_ptr<Node>& copy = copies_[matrix.node.get()];
    if (!copy) copy = make_copy(matrix.node);
    return {copy, matrix.transposed};
  }

 private:
  std::shared_ptr<Node> make_copy(const std::shared_ptr<Node>& node) {
    const auto original = Iteration::state_of(node).expression;
    if (!original) return node;
    const Kind kind = original->formula.kind;
    if (!is_recipe(kind) && (kind != Kind::product || node->layout().block_count() == 1)) {
      return stored(node);
    }
    Expression expression = *original;
    for (Handle& input : expression.inputs) {
      const auto its = Iteration::state_of(input.node).expression;
      const bool reread = kind == Kind::product && its && its->formula.kind != Kind::densify;
      input.node = reread ? stored(input.node) : of(input).node;
    }
    return make_node(node->engine(), node->type(), node->layout(), std::move(expression)).node;
  }

  static std::shared_ptr<Node> stored(const std::shared_ptr<Node>& node) {
    std::ignore = blocks_of({node});
    return node;
  }

  std::map<const Node*, std::shared_ptr<Node>> copies_;
};

/// Lists the cells of some whole blocks of a dense matrix.
void add_cells(Runs& runs, const Handle& matrix, const Rect& rect) {
  Handle part = make_slice(PrivateCopy().of(matrix), rect);
  const Layout layout =
      fit_layout(part.node->layout(), sizeof(Index), runs.engine->settings().block_bytes);
  // Always pulled block by block, so that a product's bits do not depend on the size of the part.
  part = make_recut(std::move(part), layout);
  const BlocksPtr blocks = blocks_of(part);
  std::vector<Run> listed(blocks->size());
  sweep(*runs.engine, {0, layout.block_count()}, layout.block_count(), [&](Index i, Step& step) {
    const Rect block{layout.block(i).rows.shifted(rect.rows.begin),
                     layout.block(i).cols.shifted(rect.cols.begin)};
    listed[i] = {step.make_block(ElementType::int64, block.cells()), (*blocks)[i], block.cells()};
    add_task(step, runs.type, problems::ListCells{box_of(block), runs.cols}, {(*blocks)[i]},
             {listed[i].keys});
  });
  runs.add_combined(std::move(listed));
}

Handle from_columns(Index rows, Index cols, const Handle& row, const Handle& col,
                    const Handle& value, Index side = 0) {
  Runs runs = runs_like(value, rows, cols);
  runs.side = side;
  {
    const Layout layout = new_layout("", *runs.engine, ElementType::int64, detail::rows(row), 1);
    const Handle starts = apply(Operation::multiply, row, index_number(runs.engine, cols));
    const BlocksPtr keys = recut(apply(Operation::add, starts, col), layout);
    const BlocksPtr values = recut(value, layout);
    for (Index i = 0; i < layout.block_count(); ++i) {
      runs.runs.push_back({(*keys)[i], (*values)[i], layout.rows[i].size()});
    }
  }
  return runs.assemble();
}

}  // namespace

Tiles upright(const Handle& matrix) {
  if (!matrix.transposed) return Tiles(matrix.node);
  Node::Sparse& state = *matrix.node->sparse();
  const bool alone = matrix.node->engine()->cluster() != nullptr && scheduler::Alone::now();
  const std::lock_guard lock(state.mutex);
  std::shared_ptr<Node>& known =
      alone && !state.transpose ? state.local_transpose : state.transpose;
  if (!known) {
    Runs runs = runs_like(matrix, rows(matrix), cols(matrix));
    add_whole(runs, matrix, 0, 0);
    known = runs.assemble().node;
  }
  return Tiles(known);
}

Handle sparsify(const Handle& matrix) {
  const Handle stored{matrix.node};
  const Layout& layout = matrix.node->layout();
  Runs runs = runs_like(matrix, rows(stored), cols(stored));
  if (is_sparse(matrix)) {
    runs.add(Tiles(matrix.node), {.rect = layout.whole(), .drops_zeros = true});
  } else if (layout.cells() > 0) {
    // A few blocks at a time, so that a recipe never exists whole.
    const bool by_rows = layout.cols.count() == 1;
    for (Index band = 0; band < (by_rows ? 1 : layout.rows.count()); ++band) {
      const Cuts& cuts = by_rows ? layout.rows : layout.cols;
      in_waves(*runs.engine, cuts.count(), [&](Span wave) {
        const Span span{cuts[wave.begin].begin, cuts[wave.end - 1].end};
        add_cells(runs, stored,
                  by_rows ? Rect{span, layout.cols[0]} : Rect{layout.rows[band], span});
      });
    }
  }
  return {runs.assemble().node, matrix.transposed};
}

Handle slice(const Handle& matrix, const Rect& rect) {
  if (rect == layout_of(matrix).whole()) return matrix;
  Runs runs = runs_like(matrix, rect.rows.size(), rect.cols.size());
  add_part(runs, matrix, rect, 0, 0);
  return runs.assemble();
}

// A key numbers a cell in row-major order, which reshaping keeps.
Handle reshape(const Handle& matrix, Index row_count, Index col_count) {
  Runs runs = runs_like(matrix, rows(matrix), cols(matrix));
  add_whole(runs, matrix, 0, 0);
  runs.rows = row_count;
  runs.cols = col_count;
  return runs.assemble();
}

Handle set(const Handle& matrix, const std::vector<Change>& changes) {
  if (changes.empty()) return matrix;
  Runs runs = runs_like(matrix, rows(matrix), cols(matrix));
  // One pass leaves out one rectangle, so a matrix that has entries takes a pass for each.
  Handle kept = matrix;
  const auto add_outside = [&](const Rect& rect) {
    runs.add(Tiles(kept.node), {.rect = kept.transposed ? rect.transposed() : rect,
                                .inside = false,
                                .transposed = kept.transposed});
  };
  for (const auto& [rect, value] : std::span(changes).first(changes.size() - 1)) {
    if (Tiles(kept.node).count() == 0) break;
    add_outside(rect);
    kept = runs.assemble();
  }
  add_outside(changes.back().rect);
  for (const auto& [rect, value] : changes) {
    if (value.node->layout().cells() == rect.cells()) {
      add_whole(runs, value, rect.rows.begin, rect.cols.begin);
    } else if (detail::count_nonzero(value) > 0) {
      const Layout layout =
          new_layout("set", *runs.engine, runs.type, rect.rows.size(), rect.cols.size());
      add_whole(runs, make_recut(as_dense(value), layout), rect.rows.begin, rect.cols.begin);
    }
  }
  return runs.assemble();
}

Handle stack(const std::vector<Handle>& parts, bool vertically) {
  std::vector<Handle> dense(parts.size());
  std::ranges::transform(parts, dense.begin(), as_dense);
  const Layout layout = layout_of(make_stack(std::move(dense), vertically));
  Runs runs = runs_like(parts[0], layout.rows.extent(), layout.cols.extent());
  Index length = 0;
  for (const Handle& part : parts) {
    add_whole(runs, part, vertically ? length : 0, vertically ? 0 : length);
    length += vertically ? rows(part) : cols(part);
  }
  return runs.assemble();
}

Handle diag(const Handle& matrix) {
  const EnginePtr& engine = matrix.node->engine();
  if (rows(matrix) == 1 || cols(matrix) == 1) {
    const Index n = rows(matrix) * cols(matrix);
    const Handle places = make_iota(engine, n);
    return sparsify(from_coo("diag", n, n, places, places, matrix));
  }
  const Index n = std::min(rows(matrix), cols(matrix));
  const Tiles square(sparse::slice({matrix.node}, {{0, n}, {0, n}}).node);
  const Handle cells = as_dense({square.node});
  const Handle kept = make_where(make_diagonal_mask(engine, n), cells, number_like(cells, 0));
  return sparse::reduce(Reduction::sum, sample(kept, square), per_row, 0);
}

Handle from_coo(std::string_view operation, Index rows, Index cols, const Handle& row,
                const Handle& col, const Handle& value) {
  std::ignore = new_layout(operation, *value.node->engine(), value.node->type(), rows, cols);
  const Index count = value.node->layout().cells();
  if (row.node->layout().cells() != count || col.node->layout().cells() != count) {
    throw ShapeError{fmt::format("{}: the rows are {}, the columns {} and the values {}", operation,
                                 shape_of(row), shape_of(col), shape_of(value))};
  }
  if (count == 0) return runs_like(value, rows, cols).assemble();
  const Handle values = as_column(operation, value);
  const Handle checked_rows = checked_places(operation, "row", row, rows);
  return from_columns(rows, cols, checked_rows, checked_places(operation, "column", col, cols),
                      values);
}

Handle one_hot(const Handle& labels, Index classes, ElementType type, Index side) {
  const EnginePtr& engine = labels.node->engine();
  const Index count = rows(labels);
  std::ignore = new_layout("one_hot", *engine, type, count, classes);
  const Handle ones =
      make_constant(engine, type, new_layout("one_hot", *engine, type, count, 1), bits_of(type, 1));
  if (count == 0) return runs_like(ones, 0, classes).assemble();
  return from_columns(count, classes, make_iota(engine, count), labels, ones, side);
}

}  // namespace spillway::runtime::sparse
