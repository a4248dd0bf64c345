#include "runtime/ops/tuple.hpp"

#include <algorithm>

#include "runtime/lowering/forms.hpp"

namespace spillway::runtime {
namespace {

/// Some of the blocks of a node that has those of several results.
class Element final : public WholeOp {
 public:
  explicit Element(Index first_block) : first_block_(first_block) {}

  [[nodiscard]] std::string_view name() const override { return "result"; }
  void describe(Key& key) const override { key.add(first_block_); }

  BlockTable lower(Builder& builder) const override {
    const auto first = builder.input(0).stored_blocks().begin() + first_block_;
    return Blocks{first, first + builder.layout().block_count()};
  }

 private:
  Index first_block_;
};

}  // namespace

std::vector<Handle> make_results(Expression expression, const std::vector<Result>& results) {
  if (results.size() == 1) {
    return {make_node(results[0].type, results[0].layout, std::move(expression))};
  }
  // The shared node has no cells of its own. Its shape only gives it the right size.
  constexpr ElementType word = ElementType::float32;
  Index words = 0;
  for (const auto& [type, layout] : results)
    words += layout.cells() * size_of(type) / size_of(word);
  const Handle all = make_node(word, {Cuts(words), Cuts(1)}, std::move(expression));
  all.node->take_role(Node::Role::results);
  std::vector<Handle> handles;
  Index first_block = 0;
  for (const auto& [type, layout] : results) {
    handles.push_back(make_node(type, layout, {make_op<Element>(first_block), {all}}));
    first_block += layout.block_count();
  }
  return handles;
}

Blocks concatenate(std::vector<Blocks> lists) {
  Blocks all;
  for (Blocks& list : lists) std::ranges::move(list, std::back_inserter(all));
  return all;
}

}  // namespace spillway::runtime
