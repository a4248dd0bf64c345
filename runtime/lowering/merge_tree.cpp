#include "runtime/lowering/merge_tree.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace spillway::runtime {
namespace {

constexpr int deepest_merge = std::countr_zero(kernels::MergeProblem::max_parts);
constexpr std::size_t part_alignment = 32;

}  // namespace

MergeTree::MergeTree(kernels::MergeProblem problem, ElementType result_type, Index part_count,
                     std::size_t part_bytes, const Engine& engine)
    : problem_(std::move(problem)),
      result_type_(result_type),
      part_count_(part_count),
      missing_(part_count),
      part_bytes_(part_bytes),
      stride_bytes_(device::ceil_div(part_bytes, part_alignment) * part_alignment),
      fan_in_(std::bit_floor(std::clamp<std::size_t>(
          most_input_blocks * engine.settings().block_bytes / device::aligned(part_bytes), 2,
          kernels::MergeProblem::max_parts))) {}

BlockPtr MergeTree::add(Step& step, Index index, BlockPtr part, Index site) {
  Subtree leaf{{index, 0}, {}, site};
  leaf.parts.push_back({std::move(part)});
  climb(step, std::move(leaf), !packs_by_site_);
  if (--missing_ == 0 && !is_share_) join_sites(step);
  return std::move(result_);
}

void MergeTree::climb(Step& step, Subtree tree, bool joins_sites) {
  for (;;) {
    auto& [first, level] = tree.position;
    const Index size = Index{1} << level;
    if (first == 0 && size >= part_count_) {
      if (is_share_) break;
      result_ = merge(step, tree, true);
      return;
    }
    if ((first ^ size) >= part_count_) {
      ++level;
      continue;
    }
    const auto sibling = open_.find(first ^ size);
    if (sibling == open_.end() || sibling->second.position.level != level ||
        (!joins_sites && sibling->second.site != tree.site)) {
      if (tree.parts.size() == fan_in_ || tree.depth == deepest_merge) collapse(step, tree);
      break;
    }
    Subtree other = std::move(open_.extract(sibling).mapped());
    if (other.position.first < first) std::swap(tree, other);
    tree = join(step, std::move(tree), std::move(other));
  }
  const Index first = tree.position.first;
  open_.emplace(first, std::move(tree));
}

MergeTree::Subtree MergeTree::join(Step& step, Subtree left, Subtree right) const {
  for (Subtree* half : {&left, &right}) {
    const bool would_travel = left.site != right.site && half->site != Subtree::several_sites;
    if (would_travel || half->depth == deepest_merge || half->parts.size() == fan_in_) {
      collapse(step, *half);
    }
  }
  while (left.parts.size() + right.parts.size() > fan_in_) {
    collapse(step, left.parts.size() > right.parts.size() ? left : right);
  }
  const int depth = std::max(left.depth, right.depth);
  left.slots |= right.slots << (1U << depth);
  left.depth = depth + 1;
  std::ranges::move(right.parts, std::back_inserter(left.parts));
  if (left.site != right.site) left.site = Subtree::several_sites;
  ++left.position.level;
  return left;
}

void MergeTree::join_sites(Step& step) {
  std::map<Index, std::vector<Subtree*>> by_site;
  for (auto& [first, tree] : open_) by_site[tree.site].push_back(&tree);
  if (by_site.size() < 2) return;
  for (const auto& [site, trees] : by_site) pack(step, trees);
  for (auto& [first, tree] : std::exchange(open_, {})) climb(step, std::move(tree), true);
}

void MergeTree::pack(Step& step, std::span<Subtree* const> trees) const {
  for (Subtree* tree : trees) collapse(step, *tree);
  if (trees.size() == 1 && trees[0]->parts[0].block->size_bytes == part_bytes_) return;
  constexpr ElementType word = ElementType::float32;
  const auto words = [](std::size_t size_bytes) {
    return static_cast<int>(size_bytes / size_of(word));
  };
  const BlockPtr packed = step.engine().scheduler().make_block(trees.size() * stride_bytes_, false);
  kernels::GatherProblem problem{word, words(stride_bytes_), {}};
  Blocks inputs;
  for (Subtree* tree : trees) {
    const std::size_t to_bytes = inputs.size() * stride_bytes_;
    Partial part = std::exchange(tree->parts[0], {packed, to_bytes});
    problem.copies.push_back(
        {{words(part.offset_bytes), 0, 1}, words(to_bytes), 1, words(part_bytes_)});
    inputs.push_back(std::move(part.block));
  }
  step.add(step.kernels().call(std::move(problem)), std::move(inputs), {packed})
      .follows_first_input = true;
}

std::vector<MergeTree::Position> MergeTree::subtrees_within(std::span<const Span> runs) const {
  const auto top = std::bit_ceil(static_cast<std::uint64_t>(part_count_));
  std::vector<Position> positions;
  for (const Span run : runs) {
    for (Index first = run.begin; first < run.end;) {
      int level = std::countr_zero(first | top);
      while (std::min(part_count_, first + (Index{1} << level)) > run.end) --level;
      positions.push_back({first, level});
      first += Index{1} << level;
    }
  }
  return positions;
}

std::size_t MergeTree::share_bytes(std::span<const std::vector<Span>> parts_by_rank) const {
  std::size_t most = 0;
  for (const auto& runs : parts_by_rank) most = std::max(most, subtrees_within(runs).size());
  return most * stride_bytes_;
}

BlockPtr MergeTree::finish_with_ranks(Step& step,
                                      std::span<const std::vector<Span>> parts_by_rank) {
  join_sites(step);
  std::vector<Subtree*> own;
  own.reserve(open_.size());
  for (auto& [first, tree] : open_) own.push_back(&tree);
  Blocks given;
  if (!own.empty()) {
    pack(step, own);
    given.push_back(own[0]->parts[0].block);
  }
  open_.clear();
  is_share_ = false;
  fan_in_ = kernels::MergeProblem::max_parts;  // They all lie in one block.
  const std::size_t size_bytes = share_bytes(parts_by_rank);
  const BlockPtr all =
      step.engine().scheduler().make_block(size_bytes * parts_by_rank.size(), false);
  step.add({}, std::move(given), {all}).gathers_from_ranks = true;
  for (std::size_t rank = 0; rank < parts_by_rank.size(); ++rank) {
    std::size_t offset_bytes = rank * size_bytes;
    for (const Position position : subtrees_within(parts_by_rank[rank])) {
      climb(step, {position, {{all, offset_bytes}}}, true);
      offset_bytes += stride_bytes_;
    }
  }
  return std::move(result_);
}

void MergeTree::collapse(Step& step, Subtree& tree) const {
  if (tree.parts.size() == 1) return;
  BlockPtr merged = merge(step, tree, false);
  tree = {tree.position, {}, tree.site};
  tree.parts.push_back({std::move(merged)});
}

BlockPtr MergeTree::merge(Step& step, Subtree& tree, bool finish) const {
  kernels::MergeProblem problem = problem_;
  problem.finish = finish;
  problem.slots = tree.slots;
  problem.parts.reserve(tree.parts.size());
  Blocks inputs;
  for (Partial& part : tree.parts) {
    if (inputs.empty() || inputs.back() != part.block) inputs.push_back(std::move(part.block));
    problem.parts.push_back({static_cast<std::uint32_t>(inputs.size() - 1), part.offset_bytes});
  }
  BlockPtr merged = finish ? step.make_block(result_type_, problem.cells)
                           : step.engine().scheduler().make_block(part_bytes_, false);
  scheduler::Task& task =
      step.add(step.kernels().call(std::move(problem)), std::move(inputs), {merged});
  task.follows_inputs = false;
  task.follows_first_input = !finish;
  return merged;
}

}  // namespace spillway::runtime
