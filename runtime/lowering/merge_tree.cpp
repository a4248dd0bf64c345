#include "runtime/lowering/merge_tree.hpp"

#include <algorithm>
#include <utility>

namespace spillway::runtime {

MergeTree::MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
                     std::size_t part_bytes, const Engine& engine)
    : problem_(std::move(problem)),
      result_type_(result_type),
      parts_left_(part_count),
      part_bytes_(part_bytes),
      fan_in_(std::clamp<std::size_t>(
          most_input_blocks * engine.settings().block_bytes / device::aligned(part_bytes), 2,
          kernels::MergeProblem::max_parts)) {}

BlockPtr MergeTree::add(Step& step, Partial part) {
  push(step, 0, std::move(part));
  if (--parts_left_ > 0) return nullptr;
  for (std::size_t level = 0; level + 1 < levels_.size(); ++level) {
    push(step, level + 1, merge(step, level, false));
  }
  return merge(step, levels_.size() - 1, true).block;
}

void MergeTree::push(Step& step, std::size_t level, Partial part) {
  if (level == levels_.size()) levels_.emplace_back().reserve(fan_in_);
  if (levels_[level].size() == fan_in_) push(step, level + 1, merge(step, level, false));
  levels_[level].push_back(std::move(part));
}

Partial MergeTree::merge(Step& step, std::size_t level, bool finish) {
  std::vector<Partial>& parts = levels_[level];
  if (!finish && parts.size() == 1) return std::exchange(parts, {})[0];
  kernels::MergeProblem problem = problem_;
  problem.finish = finish;
  problem.parts.reserve(parts.size());
  Blocks inputs;
  for (Partial& part : parts) {
    const auto input = std::ranges::find(inputs, part.block) - inputs.begin();
    if (input == std::ssize(inputs)) inputs.push_back(std::move(part.block));
    problem.parts.push_back({static_cast<std::uint32_t>(input), part.offset_bytes});
  }
  parts.clear();
  BlockPtr merged = finish ? step.make_block(result_type_, problem.cells)
                           : step.engine().scheduler().make_block(part_bytes_, false);
  scheduler::Task& task =
      step.add(step.kernels().call(std::move(problem)), std::move(inputs), {merged});
  task.follows_inputs = false;
  // Dealt out, so that no one device or rank has to take in every part.
  if (!finish) task.shard = task.shard.value_or(0) + ++inner_merges_;
  return {std::move(merged)};
}

}  // namespace spillway::runtime
