#include "runtime/sparse/matrix.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <spillway/detail/operands.hpp>

#include "runtime/evaluate.hpp"

namespace spillway::runtime::sparse {
namespace {

Handle densified(Handle matrix, bool marks) {
  const Node& node = *matrix.node;
  Handle dense = make_node(node.engine(), node.type(), node.layout(),
                           {{.kind = Kind::densify, .bits = marks ? 1U : 0U}, {{matrix.node}}});
  dense.transposed = matrix.transposed;
  return dense;
}

}  // namespace

Tiles::Tiles(std::shared_ptr<Node> sparse_node)
    : node(std::move(sparse_node)), layout(node->sparse()->layout), blocks(node->state().blocks) {}

Index Tiles::entries() const {
  Index total = 0;
  for (const SparseTile& tile : layout->tiles) total += tile.count;
  return total;
}

bool Tiles::shares_pattern_with(const Tiles& other) const {
  if (node->layout().whole() != other.node->layout().whole() || *layout != *other.layout) {
    return false;
  }
  for (Index tile = 0; tile < count(); ++tile) {
    if (pattern(tile) != other.pattern(tile)) return false;
  }
  return true;
}

Handle Tiles::with_values(ElementType type, const Blocks& new_values) const {
  Blocks all = *blocks;
  for (Index tile = 0; tile < count(); ++tile) all[2 * tile + 1] = new_values[tile];
  return make_sparse(node->engine(), type, rows(), cols(), layout,
                     node->engine()->publish(std::move(all)));
}

Handle make_sparse(const EnginePtr& engine, ElementType type, Index rows, Index cols,
                   std::shared_ptr<const SparseLayout> layout, BlocksPtr blocks) {
  return {std::make_shared<Node>(engine, type, new_layout("sparse", *engine, type, rows, cols),
                                 Node::State{nullptr, std::move(blocks)}, std::move(layout))};
}

Handle as_dense(Handle matrix) {
  return is_sparse(matrix) ? densified(std::move(matrix), false) : std::move(matrix);
}

Handle marks_of(Handle matrix) { return densified(std::move(matrix), true); }

BlocksPtr recut(const Handle& matrix, const Layout& layout) {
  const bool is_vector = layout.rows.extent() == 1 || layout.cols.extent() == 1;
  if (layout_of(matrix) == layout && (!matrix.transposed || is_vector)) return blocks_of(matrix);
  return blocks_of(make_node(matrix.node->engine(), matrix.node->type(), layout,
                             {{.kind = Kind::assemble}, {matrix}, {{layout.whole()}}}));
}

Index longest_side(const Engine& engine) {
  return static_cast<Index>(std::bit_floor(engine.settings().block_bytes / sizeof(Index)));
}

void sweep(Engine& engine, Span some, Index count, const std::function<void(Index, Step&)>& build) {
  if (scheduler::Cluster* cluster = engine.together()) cluster->rounds().mix(count);
  const scheduler::Scheduler::Planning planning(engine.scheduler());
  engine.scheduler().sweep(some.size(), [&](Index index, scheduler::TaskList& tasks) {
    Step step(engine, tasks, some.begin + index, count);
    build(some.begin + index, step);
  });
}

void in_waves(const Engine& engine, Index count, const std::function<void(Span)>& visit) {
  const Settings& settings = engine.settings();
  const auto blocks = static_cast<Index>(settings.smallest_device_bytes / settings.block_bytes);
  const Index length = std::clamp<Index>(blocks / 8, 1, 256) * engine.ranks();
  for (Index first = 0; first < count; first += length) {
    visit({first, std::min(count, first + length)});
  }
}

scheduler::Task& add_task(Step& step, ElementType type, problems::Problem::Kind problem,
                          Blocks inputs, const Blocks& outputs) {
  scheduler::Task& task =
      step.add(step.engine().kernels().sparse({type, std::move(problem)}), std::move(inputs));
  for (const BlockPtr& output : outputs) task.outputs.push_back({output});
  return task;
}

void continue_into(BlockPtr& total, Index cells, Step& step, ElementType type,
                   problems::Problem::Kind problem, Blocks inputs) {
  step.add_into(total, type, cells, step.engine().kernels().sparse({type, std::move(problem)}),
                std::move(inputs));
}

std::vector<std::vector<Index>> read_numbers(Engine& engine, const Blocks& blocks) {
  const bool together = engine.together() != nullptr;
  const auto messages = engine.gather("counting sparse entries", [&](device::Packer& mine) {
    for (const BlockPtr& block : engine.own_blocks(blocks)) {
      std::byte* to = mine.extend(block->size_bytes).data();
      engine.scheduler().read(*block, 0, block->size_bytes, [&](std::size_t offset, auto bytes) {
        std::ranges::copy(bytes, to + offset);
      });
    }
  });
  std::vector<device::Unpacker> rests(messages.begin(), messages.end());
  std::vector<std::vector<Index>> numbers;
  for (const BlockPtr& block : blocks) {
    const auto bytes = rests[together ? block->owner : 0].next(block->size_bytes);
    std::memcpy(numbers.emplace_back(bytes.size() / sizeof(Index)).data(), bytes.data(),
                bytes.size());
  }
  return numbers;
}

Handle number_like(const Handle& matrix, double value) {
  const ElementType type = matrix.node->type();
  return make_number(matrix.node->engine(), type, bits_of(type, value));
}

Handle index_number(const EnginePtr& engine, Index value) {
  return make_number(engine, ElementType::int64, detail::to_bits(value));
}

Handle apply(Operation operation, Handle left, Handle right) {
  const ElementType type = left.node->type();
  return make_map(operation, type, {std::move(left), std::move(right)});
}

}  // namespace spillway::runtime::sparse
