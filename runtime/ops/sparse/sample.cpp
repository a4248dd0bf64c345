// Computing a dense expression at the entries of a pattern, and nowhere else.
#include <algorithm>
#include <bit>

#include "kernels/fused/problems.hpp"
#include "kernels/fused/program.hpp"
#include "runtime/graph/iteration.hpp"
#include "runtime/lowering/evaluate.hpp"
#include "runtime/lowering/window.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::runtime::sparse {
namespace {

using kernels::Code;
using kernels::Program;

/// A value for each entry: cell-wise work that is not done yet, on blocks and numbers.
struct Value {
  ElementType type = ElementType::float64;
  Code code = Code::load;  ///< Or `scalar`, or `map`.
  Blocks blocks{};         ///< One for each tile.
  std::uint64_t bits = 0;
  Operation operation = Operation::negate;
  std::vector<std::shared_ptr<Value>> operands{};
  std::size_t size = 1;  ///< Instructions, counting shared ones each time.
};
using ValuePtr = std::shared_ptr<Value>;

/// The program for a tree of values.
struct Fused {
  kernels::ValueId add(const Value& value) {
    kernels::Instruction instruction{.code = value.code, .type = value.type};
    if (value.code == Code::load) {
      instruction.varies = true;
      instruction.slot = program.input_count++;
      inputs.push_back(&value.blocks);
    } else if (value.code == Code::scalar) {
      instruction.slot = program.scalar_count++;
      scalars.push_back(value.bits);
    }
    instruction.operation = value.operation;
    for (std::size_t i = 0; i < value.operands.size(); ++i) {
      instruction.operands.at(i) = add(*value.operands[i]);
      instruction.varies = instruction.varies || program.instructions.back().varies;
    }
    program.instructions.push_back(instruction);
    return static_cast<kernels::ValueId>(program.instructions.size() - 1);
  }

  Program program;
  std::vector<const Blocks*> inputs;
  std::vector<std::uint64_t> scalars;
};

class Sampler {
 public:
  explicit Sampler(const Tiles& tiles)
      : tiles_(&tiles), engine_(tiles.node->engine().get()), entries_(tiles.entries()) {}

  Blocks run(const Handle& matrix) {
    const ValuePtr value = visit(matrix, {});
    known_.clear();
    store(*value);
    return value->blocks;
  }

 private:
  struct Known {
    std::shared_ptr<Node> node;
    View view;
    ValuePtr value;
  };

  ValuePtr visit(const Handle& matrix, View view) {
    view = (matrix.transposed ? view.transposed() : view).broadcast_from(matrix.node->layout());
    const auto known = std::ranges::find_if(
        known_, [&](const Known& its) { return its.node == matrix.node && its.view == view; });
    if (known != known_.end()) return known->value;
    ValuePtr value = compute({matrix.node}, view);
    known_.push_back({matrix.node, view, value});
    return value;
  }

  ValuePtr compute(const Handle& matrix, const View& view) {
    const ElementType type = matrix.node->type();
    const auto loaded = [&](Blocks blocks) {
      return std::make_shared<Value>(Value{type, Code::load, std::move(blocks)});
    };
    const auto expression = Iteration::state_of(matrix.node).expression;
    if (!expression) return loaded(pick_cells(matrix, view));
    const auto& [formula, inputs, places] = *expression;
    if (formula.kind == Kind::constant) return number(type, formula.bits);
    if (formula.kind == Kind::densify) {
      const Tiles other(inputs[0].node);
      const bool marks = formula.bits != 0;
      if (view != View{}.broadcast_from(matrix.node->layout()) ||
          !other.shares_pattern_with(*tiles_)) {
        return loaded(pick_entries(other, view, marks));
      }
      if (marks) return number(type, bits_of(type, 1));
      Blocks values(other.count());
      for (Index tile = 0; tile < other.count(); ++tile) values[tile] = other.values(tile);
      return loaded(std::move(values));
    }
    if (formula.kind == Kind::slice) {
      return visit(inputs[0], {{view.row.follows, view.row.offset + formula.row},
                               {view.col.follows, view.col.offset + formula.col}});
    }
    // Whatever has fewer cells than there are entries is cheaper to compute whole.
    if (matrix.node->layout().cells() >= entries_) {
      if (formula.kind == Kind::product) {
        auto sums = std::make_shared<Value>(
            Value{ElementType::float64, Code::load, dots(inputs[0], inputs[1], view)});
        if (type == sums->type) return sums;
        return std::make_shared<Value>(Value{type, Code::map, {}, 0, Operation::cast, {sums}, 2});
      }
      if (formula.kind == Kind::map) return map(type, formula.operation, inputs, view);
    }
    return loaded(pick_cells(matrix, view));
  }

  static ValuePtr number(ElementType type, std::uint64_t bits) {
    return std::make_shared<Value>(Value{type, Code::scalar, {}, bits});
  }

  ValuePtr map(ElementType type, Operation operation, const std::vector<Handle>& inputs,
               const View& view) {
    auto value = std::make_shared<Value>(Value{type, Code::map, {}, 0, operation});
    for (const Handle& input : inputs) value->operands.push_back(visit(input, view));
    for (const ValuePtr& operand : value->operands) {
      if (value->size + operand->size > Program::max_inputs) store(*operand);
      value->size += operand->size;
    }
    return value;
  }

  /// Makes a block for each tile, on the tile's own device.
  Blocks for_each_tile(const std::function<void(Index, Step&, BlockPtr&)>& make) const {
    Blocks blocks(tiles_->count());
    sweep(*engine_, {0, tiles_->count()}, tiles_->count(), [&](Index tile, Step& step) {
      step.stay();
      make(tile, step, blocks[tile]);
    });
    return blocks;
  }

  void store(Value& value) const {
    if (value.code == Code::load) return;
    Fused fused;
    fused.program.outputs.push_back({.value = fused.add(value)});
    if (scheduler::Cluster* cluster = engine_->together()) {
      cluster->rounds().mix(std::hash<std::string>{}(fused.program.describe()));
      for (const std::uint64_t bits : fused.scalars) cluster->rounds().mix(bits);
    }
    kernels::Region& region = engine_->kernels().region(fused.program);
    const auto scalars = std::make_shared<const std::vector<std::uint64_t>>(fused.scalars);
    Blocks blocks = for_each_tile([&](Index tile, Step& step, BlockPtr& result) {
      Blocks inputs;
      for (const Blocks* input : fused.inputs) inputs.push_back((*input)[tile]);
      const Index count = (*tiles_)[tile].count;
      const kernels::RegionProblem problem{static_cast<int>(count),    1, 0, 0,
                                           {inputs.size(), {0, 1, 0}}, 1};
      result = step.make_block(value.type, count);
      device::Call call = region.call(problem);
      call.parameters = scalars;
      step.add(std::move(call), std::move(inputs), result);
    });
    value = {value.type, Code::load, std::move(blocks)};
  }

  Blocks pick_cells(const Handle& matrix, const View& view) const {
    const BlocksPtr cells = blocks_of(matrix);
    const Layout& layout = matrix.node->layout();
    return for_each_tile([&](Index i, Step& step, BlockPtr& result) {
      const SparseTile& tile = (*tiles_)[i];
      layout.for_each_part(view.of(tile.rect), [&](Index block, const Rect& /*part*/) {
        continue_into(result, tile.count, step, matrix.node->type(),
                      problems::PickCells{window_of(tile, view, layout.block(block)).value()},
                      {tiles_->pattern(i), (*cells)[block]});
      });
    });
  }

  [[nodiscard]] Blocks pick_entries(const Tiles& other, const View& view, bool marks) const {
    const ElementType type = other.node->type();
    return for_each_tile([&](Index i, Step& step, BlockPtr& result) {
      const SparseTile& tile = (*tiles_)[i];
      for (Index j = 0; j < other.count(); ++j) {
        const auto window = window_of(tile, view, other[j].rect);
        if (!window) continue;
        continue_into(result, tile.count, step, type,
                      problems::PickEntries{*window, other[j].count, !result, marks},
                      {tiles_->pattern(i), other.pattern(j), other.values(j)});
      }
      if (result) return;
      continue_into(result, tile.count, step, type,
                    problems::PickEntries{.window = {.tile = tile.shape()}, .clears = true}, {});
    });
  }

  [[nodiscard]] Blocks dots(const Handle& left, const Handle& right, const View& view) const {
    const Index side = longest_side(*engine_);
    const Cuts inner(detail::cols(left), std::min<Index>(side, 1024));
    const auto height = static_cast<Index>(std::bit_floor<std::uint64_t>(side / inner.longest()));
    const Layout cells{{detail::rows(left), height}, {detail::cols(right), height}};
    const BlocksPtr lefts = recut(left, {cells.rows, inner});
    const BlocksPtr rights = recut(make_transpose(right), {cells.cols, inner});
    return for_each_tile([&](Index i, Step& step, BlockPtr& result) {
      const SparseTile& tile = (*tiles_)[i];
      cells.for_each_part(view.of(tile.rect), [&](Index block, const Rect& /*part*/) {
        const problems::Window window = window_of(tile, view, cells.block(block)).value();
        for (Index k = 0; k < inner.count(); ++k) {
          const problems::AddDots problem{window, inner[k].size(), !result};
          step.add_into(
              result, ElementType::float64, tile.count,
              engine_->kernels().call(left.node->type(), problem),
              {tiles_->pattern(i), (*lefts)[block / cells.cols.count() * inner.count() + k],
               (*rights)[block % cells.cols.count() * inner.count() + k]});
        }
      });
    });
  }

  const Tiles* tiles_;
  Engine* engine_;
  Index entries_;
  std::vector<Known> known_;
};

}  // namespace

Handle sample(const Handle& dense, const Tiles& tiles) {
  return tiles.with_values(dense.node->type(),
                           tiles.count() == 0 ? Blocks{} : Sampler(tiles).run(dense));
}

Tiles converted(const Tiles& tiles, ElementType type) {
  if (tiles.node->type() == type) return tiles;
  return Tiles(sample(make_cast(as_dense({tiles.node}), type), tiles).node);
}

Tiles widened(const Tiles& tiles) {
  return converted(tiles, kernels::running_type(tiles.node->type()));
}

}  // namespace spillway::runtime::sparse
