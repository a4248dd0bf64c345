// Operations that take many small matrices in each task.
#include <algorithm>
#include <bit>
#include <utility>

#include "runtime/lowering/forms.hpp"
#include "runtime/ops/batch/batch.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/tuple.hpp"
#include "runtime/ops/working.hpp"

namespace spillway::runtime::batch {
namespace {

using kernels::batch::Factor;
using kernels::batch::Items;
using kernels::batch::Routine;

/// Runs of matrices, each of which makes a block of the largest operand or result.
Cuts runs_of(const Engine& engine, ElementType type, Index count, Index most_cells) {
  const auto padded = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(most_cells)));
  const Index cells = std::min(count, most_matrix_cells / padded) * padded;
  return {count, std::max<Index>(new_layout("", engine, type, cells, 1).rows.step() / padded, 1)};
}

/// A result has its rows as rows of the matrix if blocks can then be cut between matrices. That is
/// how a new array lies. Otherwise each is one row.
Item result_item(Index rows, Index cols) {
  if (cols > 1 && std::has_single_bit(static_cast<std::uint64_t>(rows))) {
    return {rows, cols, rows, {1, 0}, {0, 1}};
  }
  return {rows, cols, 1, {0, cols}, {0, 1}};
}

Layout layout_for(const Cuts& runs, const Item& item) {
  return {Cuts(runs.extent() * item.pitch, runs.step() * item.pitch),
          Cuts(item.cells() / item.pitch)};
}

void describe_item(Key& key, const Item& item) {
  key.add(item.rows, item.cols, item.pitch, item.down.rows, item.down.cols, item.across.rows,
          item.across.cols);
}

Reading reading_of(const Item& item, const Cuts& runs) {
  if (item.pitch == 0) return {static_cast<double>(runs.count())};
  return {1, {.rows = runs.longest() * item.pitch}};
}

/// Adds the block with a run of an input's matrices to `blocks`, and says where they are in it.
Items pull(const Input& input, const Item& item, Span run, Step& step, Blocks& blocks) {
  Rect rect = input.layout().whole();
  if (item.pitch > 0) rect.rows = {run.begin * item.pitch, run.end * item.pitch};
  Tile tile = input.tile(rect, step);
  if (tile.strides.col != 1) tile = Tile::of(input.block(rect, step), rect, rect);
  blocks.push_back(std::move(tile.block));
  const auto cells_of = [&](Move move) { return move.rows * tile.strides.row + move.cols; };
  return {{tile.strides.offset, cells_of(item.down), cells_of(item.across)},
          cells_of({item.pitch, 0})};
}

class Products final : public BlockOp {
 public:
  Products(const Item& left, const Item& right, Cuts runs)
      : items_{left, right}, runs_(std::move(runs)) {}

  [[nodiscard]] std::string_view name() const override { return "matmul"; }
  void describe(Key& key) const override {
    for (const Item& item : items_) describe_item(key, item);
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return reading_of(items_.at(input), runs_);
  }
  [[nodiscard]] double work() const override { return static_cast<double>(items_[0].cols) / 8; }

  Tile make(const Operands& operands, const Rect& rect, Step& step) const override {
    const Span run = runs_[operands.layout().find(rect)];
    Blocks inputs;
    const kernels::batch::Product problem{operands.input(0).type(),
                                          run.size(),
                                          static_cast<int>(items_[0].rows),
                                          static_cast<int>(items_[1].cols),
                                          static_cast<int>(items_[0].cols),
                                          pull(operands.input(0), items_[0], run, step, inputs),
                                          pull(operands.input(1), items_[1], run, step, inputs)};
    BlockPtr result = step.make_block(operands.type(), rect.cells());
    step.add(step.kernels().call(problem), std::move(inputs), {result});
    return Tile::of(std::move(result), rect, rect);
  }

 private:
  std::array<Item, 2> items_;
  Cuts runs_;
};

class Factors final : public WholeOp {
 public:
  Factors(std::string_view operation, const Factor& request, std::vector<Item> operands,
          std::vector<Item> results, Cuts runs)
      : operation_(operation),
        request_(request),
        operands_(std::move(operands)),
        results_(std::move(results)),
        runs_(std::move(runs)) {}

  [[nodiscard]] std::string_view name() const override { return operation_; }
  void describe(Key& key) const override {
    key.add(operation_, request_.routine, request_.tolerance, request_.count);
    for (const Item& item : operands_) describe_item(key, item);
  }
  [[nodiscard]] bool is_repeatable() const override { return true; }
  [[nodiscard]] Reading reading(std::size_t input) const override {
    return reading_of(operands_.at(input), runs_);
  }

  BlockTable lower(Builder& builder) const override {
    std::vector<Blocks> lists(results_.size(), Blocks(table_size(runs_.count())));
    builder.sweep(runs_.count(), [&](Index part, Step& step) {
      const Span run = runs_[part];
      Factor problem = request_;
      problem.count = run.size();
      Blocks inputs;
      for (std::size_t i = 0; i < operands_.size(); ++i) {
        (i == 0 ? problem.a : problem.b) = pull(builder.input(i), operands_[i], run, step, inputs);
      }
      Blocks outputs;
      for (std::size_t i = 0; i < results_.size(); ++i) {
        lists[i][part] = step.make_block(problem.type, run.size() * results_[i].cells());
        outputs.push_back(lists[i][part]);
      }
      step.add(step.kernels().call(kernels::batch::NamedFactor{problem, operation_, run.begin}),
               std::move(inputs), outputs);
    });
    return concatenate(std::move(lists));
  }

 private:
  std::string_view operation_;
  Factor request_;
  std::vector<Item> operands_, results_;
  Cuts runs_;
};

}  // namespace

std::vector<Item> results_of(Routine routine, Index m, Index n, Index sides) {
  const Index shorter = std::min(m, n);
  switch (routine) {
    case Routine::solve: return {result_item(n, sides)};
    case Routine::log_det: return {result_item(1, 1), result_item(1, 1)};
    case Routine::cholesky: return {result_item(n, n)};
    case Routine::qr: return {result_item(m, shorter), result_item(shorter, n)};
    case Routine::eigh: return {result_item(n, 1), result_item(n, n)};
    case Routine::svd: break;
  }
  return {result_item(m, shorter), result_item(shorter, 1), result_item(shorter, n)};
}

bool is_small(const Engine& engine, ElementType type, Index cells) {
  return cells <= block_cells(engine, kernels::arithmetic_type(type)) / 8;
}

Batch multiply(Index count, Batch left, Batch right) {
  const ElementType type = left.matrix.node->type();
  std::vector<Handle> inputs;
  for (Batch* operand : {&left, &right}) inputs.push_back(as_factors(std::move(operand->matrix)));
  const ElementType sums = kernels::arithmetic_type(inputs[0].node->type());
  const Item item = result_item(left.item.rows, right.item.cols);
  const Cuts runs =
      runs_of(*inputs[0].node->engine(), sums, count,
              std::max({left.item.pitch == 0 ? 0 : left.item.cells(),
                        right.item.pitch == 0 ? 0 : right.item.cells(), item.cells()}));
  Handle product = make_node(sums, layout_for(runs, item),
                             {make_op<Products>(left.item, right.item, runs), std::move(inputs)});
  return {make_cast(std::move(product), type), item};
}

std::vector<Batch> factor(std::string_view operation, const Factor& request,
                          std::vector<Batch> operands) {
  const Cuts runs = runs_of(*operands[0].matrix.node->engine(), request.type, request.count,
                            Index{request.rows} * std::max(request.cols, request.sides));
  std::vector<Handle> inputs;
  std::vector<Item> items;
  for (auto& [matrix, item] : operands) {
    inputs.push_back(std::move(matrix));
    items.push_back(item);
  }
  const std::vector<Item> made =
      results_of(request.routine, request.rows, request.cols, request.sides);
  std::vector<Result> results;
  results.reserve(made.size());
  for (const Item& item : made) results.push_back({request.type, layout_for(runs, item)});
  std::vector<Batch> batches;
  for (Handle& matrix : make_results(
           {make_op<Factors>(operation, request, std::move(items), made, runs), std::move(inputs)},
           results)) {
    batches.push_back({std::move(matrix), made[batches.size()]});
  }
  return batches;
}

}  // namespace spillway::runtime::batch
