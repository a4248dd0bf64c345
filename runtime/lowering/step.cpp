#include "runtime/lowering/step.hpp"

#include <algorithm>
#include <utility>

namespace spillway::runtime {
namespace {

/// A gather or a merge reads at most this many blocks' worth at once, so it fits any device.
constexpr std::size_t most_input_blocks = 2;

}  // namespace

scheduler::Task& Step::add(device::Call call, std::vector<BlockPtr> inputs, BlockPtr output) {
  scheduler::Task& task = tasks_->emplace_back();
  task.call = std::move(call);
  task.inputs = std::move(inputs);
  if (output) task.outputs.push_back({std::move(output)});
  task.shard = shard_;
  task.alternates_streams = alternates_streams_;
  task.follows_inputs = follows_inputs_;
  return task;
}

scheduler::Task& Step::add_with(device::Call call, std::vector<BlockPtr> inputs,
                                const std::vector<BlockPtr>& outputs) {
  scheduler::Task& task = add(std::move(call), std::move(inputs));
  for (const BlockPtr& output : outputs) task.outputs.push_back({output});
  return task;
}

scheduler::Task& Step::add_into(BlockPtr& total, ElementType type, Index cells, device::Call call,
                                std::vector<BlockPtr> inputs) {
  const bool continues = total != nullptr;
  if (continues) inputs.push_back(std::move(total));
  total = make_block(type, cells);
  scheduler::Task& task = add(std::move(call), std::move(inputs), total);
  task.in_place = continues;
  return task;
}

scheduler::Task& Step::add_product(BlockPtr& total, ElementType type, const Rect& rect, Index inner,
                                   Tile left, Tile right, bool alone) {
  const bool symmetric = left.block == right.block && rect.rows.size() == rect.cols.size() &&
                         left.strides.offset == right.strides.offset &&
                         left.strides.row == right.strides.col &&
                         left.strides.col == right.strides.row;
  const kernels::ProductProblem problem{type,
                                        static_cast<int>(rect.rows.size()),
                                        static_cast<int>(rect.cols.size()),
                                        static_cast<int>(inner),
                                        left.strides,
                                        right.strides,
                                        total != nullptr,
                                        symmetric,
                                        alone};
  return add_into(total, type, rect.cells(), engine_->kernels().call(problem),
                  {std::move(left.block), std::move(right.block)});
}

BlockPtr Step::gather(ElementType type, const Rect& rect, std::vector<Piece> pieces) {
  const Index width = rect.cols.size();
  if (pieces.size() == 1) {
    const auto& [block, strides] = pieces[0].tile;
    const bool dense =
        (width == 1 || strides.col == 1) && (rect.rows.size() == 1 || strides.row == width);
    if (dense && block->size_bytes == rect.cells() * size_of(type)) return block;
  }
  const std::size_t most_bytes = most_input_blocks * engine_->settings().block_bytes;
  BlockPtr filled;
  for (auto piece = pieces.begin(); piece != pieces.end();) {
    kernels::GatherProblem problem{type, width, {}};
    std::vector<BlockPtr> inputs;
    for (std::size_t bytes = 0; piece != pieces.end(); ++piece) {
      bytes += device::aligned(piece->tile.block->size_bytes);
      if (bytes > most_bytes && !inputs.empty()) break;
      const Rect to = piece->place.rect.within(rect);
      problem.copies.push_back({piece->tile.strides, to.rows.begin * width + to.cols.begin,
                                static_cast<int>(to.rows.size()), static_cast<int>(to.cols.size()),
                                piece->place.overwrites});
      inputs.push_back(std::move(piece->tile.block));
    }
    add_into(filled, type, rect.cells(), engine_->kernels().call(std::move(problem)),
             std::move(inputs))
        .makes_whole_operand = rect.cells() * size_of(type) > most_bytes;
  }
  return filled;
}

const Tile* Step::recall(TermId term, const Rect& rect) const {
  const auto made = made_.find({term, rect});
  return made == made_.end() ? nullptr : &made->second;
}

BlockPtr MergeTree::add(Step& step, BlockPtr part) {
  push(step, 0, std::move(part));
  if (--parts_left_ > 0) return nullptr;
  for (std::size_t level = 0; level + 1 < levels_.size(); ++level) {
    push(step, level + 1, merge(step, level, false));
  }
  return merge(step, levels_.size() - 1, true);
}

void MergeTree::push(Step& step, std::size_t level, BlockPtr part) {
  const std::size_t fan_in = std::clamp<std::size_t>(
      most_input_blocks * step.engine().settings().block_bytes / device::aligned(part->size_bytes),
      2, kernels::MergeProblem::max_parts);
  if (level == levels_.size()) levels_.emplace_back();
  if (levels_[level].size() == fan_in) push(step, level + 1, merge(step, level, false));
  levels_[level].push_back(std::move(part));
}

BlockPtr MergeTree::merge(Step& step, std::size_t level, bool finish) {
  std::vector<BlockPtr> parts = std::exchange(levels_[level], {});
  if (!finish && parts.size() == 1) return parts[0];
  problem_.finish = finish;
  BlockPtr merged = finish ? step.make_block(result_type_, problem_.cells)
                           : step.engine().scheduler().make_block(parts[0]->size_bytes, false);
  scheduler::Task& task =
      step.add(step.engine().kernels().call(problem_), std::move(parts), merged);
  task.follows_inputs = false;
  // Dealt out, so that no one device or rank has to take in every part.
  if (!finish) task.shard = task.shard.value_or(0) + ++inner_merges_;
  return merged;
}

}  // namespace spillway::runtime
