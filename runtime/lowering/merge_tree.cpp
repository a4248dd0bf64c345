#include "runtime/lowering/merge_tree.hpp"

#include <algorithm>
#include <utility>

namespace spillway::runtime {

MergeTree::MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
                     std::size_t part_bytes, const Engine& engine)
    : problem_(std::move(problem)),
      result_type_(result_type),
      part_count_(part_count),
      part_bytes_(part_bytes),
      fan_in_(static_cast<Index>(std::clamp<std::size_t>(
          most_input_blocks * engine.settings().block_bytes / device::aligned(part_bytes), 2,
          kernels::MergeProblem::max_parts))) {}

BlockPtr MergeTree::add(Step& step, Index index, Partial part) {
  Index count = part_count_;
  for (int level = 0;; ++level, index /= fan_in_, count = device::ceil_div(count, fan_in_)) {
    const auto [open, is_new] = open_.try_emplace({level, index / fan_in_});
    Group& group = open->second;
    if (is_new) {
      group.missing = std::min(fan_in_, count - index / fan_in_ * fan_in_);
      group.parts.resize(group.missing);
    }
    group.parts[index % fan_in_] = std::exchange(part, {});
    if (--group.missing > 0) return nullptr;
    const bool is_root = count <= fan_in_;
    part = merge(step, std::move(open_.extract(open).mapped().parts), is_root);
    if (is_root) return std::move(part.block);
  }
}

Partial MergeTree::merge(Step& step, std::vector<Partial> parts, bool finish) const {
  if (!finish && parts.size() == 1) return std::move(parts[0]);
  kernels::MergeProblem problem = problem_;
  problem.finish = finish;
  problem.parts.reserve(parts.size());
  Blocks inputs;
  for (Partial& part : parts) {
    const auto input = std::ranges::find(inputs, part.block) - inputs.begin();
    if (input == std::ssize(inputs)) inputs.push_back(std::move(part.block));
    problem.parts.push_back({static_cast<std::uint32_t>(input), part.offset_bytes});
  }
  BlockPtr merged = finish ? step.make_block(result_type_, problem.cells)
                           : step.engine().scheduler().make_block(part_bytes_, false);
  scheduler::Task& task =
      step.add(step.kernels().call(std::move(problem)), std::move(inputs), {merged});
  task.follows_inputs = false;
  task.follows_first_input = !finish;
  return {std::move(merged)};
}

}  // namespace spillway::runtime
