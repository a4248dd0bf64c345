#include "runtime/lowering/fuser.hpp"

#include <algorithm>
#include <array>
#include <set>
#include <span>

namespace spillway::runtime {
namespace {

using kernels::Code;
using kernels::Instruction;
using kernels::Program;
using kernels::Sink;
using Follows = View::Follows;

/// The width of a row reduction that a column can be fused with; 1 if there is none.
Index reduced_width(const Plan& plan, TermId id, std::set<TermId>& seen) {
  const Term& term = plan.terms[id];
  if (term.blocks || term.cols() != 1 || !seen.insert(id).second) return 1;
  if (term.kind() == Kind::reduce) {
    return term.is_barrier ? 1 : plan.terms[term.inputs[0].term].cols();
  }
  if (term.kind() != Kind::map) return 1;
  for (const Edge input : term.inputs) {
    if (input.transposed || plan.terms[input.term].layout.rows != term.layout.rows) continue;
    if (const Index width = reduced_width(plan, input.term, seen); width > 1) return width;
  }
  return 1;
}

/// Whether a term is a reduction that ends a kernel, as opposed to a value within one.
bool closes(const Term& term) { return term.kind() == Kind::reduce && term.is_barrier; }

}  // namespace

Layout domain_of(const Plan& plan, TermId sink) {
  const Term& term = plan.terms[sink];
  const TermId cells = closes(term) ? term.inputs[0].term : sink;
  Layout domain = plan.terms[cells].layout;
  if (domain.cols.extent() == 1 && (!closes(term) || term.formula.axis != per_row)) {
    std::set<TermId> seen;
    domain.cols = Cuts(reduced_width(plan, cells, seen));
  }
  return domain;
}

std::optional<TermId> Fuser::add(TermId sink) {
  const Term& term = plan_->terms[sink];
  const Formula& formula = term.formula;
  const TermId cells = closes(term) ? term.inputs[0].term : sink;
  if (is_short(formula) && !can_multiply(term, {})) return sink;
  kernels::Output output;
  if (closes(term)) {
    output.reduction = formula.reduction;
    output.sink = formula.axis == per_row   ? Sink::per_row
                  : formula.axis == per_col ? Sink::per_col
                                            : Sink::whole;
    if (kernels::has_divisor(formula.reduction)) output.slot = scalar(formula.bits);
    if (kernels::finds_position(formula.reduction)) {
      output.slot = scalar(formula.row);
      scalar(formula.col);
    }
  }
  output.value = visit(cells, {});
  if (!obstacle_ && (plan_->terms[cells].cols() > 1 || output.sink == Sink::per_row)) {
    output.value = spread(output.value);
  }
  if (!obstacle_ && fusion_.outputs.size() == Program::max_outputs) {
    obstacle_ = sink;
  }
  if (obstacle_) return obstacle_;
  fusion_.program.outputs.push_back(output);
  fusion_.outputs.push_back({sink, notes_[output.value].sources});
  return std::nullopt;
}

kernels::ValueId Fuser::visit(Edge edge, View view) {
  return visit(edge.term, edge.transposed ? view.transposed() : view);
}

kernels::ValueId Fuser::visit(TermId id, View view) {
  if (obstacle_) return 0;
  const Term& term = plan_->terms[id];
  // Each use of a number gets its own, so that a kernel does not depend on which ones are equal.
  if (!term.blocks && term.kind() == Kind::constant) {
    return emit({.code = Code::scalar, .type = term.type, .slot = scalar(term.formula.bits)});
  }
  view = view.broadcast_from(term.layout);
  for (const Computed& known : values_) {
    if (known.term == id && known.view == view) return known.value;
  }
  const ValueId value = compute(id, view);
  if (obstacle_) return 0;
  values_.push_back({id, view, value});
  if (const int its = height(id); its > tallest_height_) {
    tallest_ = id;
    tallest_height_ = its;
  }
  return value;
}

kernels::ValueId Fuser::compute(TermId id, const View& view) {
  const Term& term = plan_->terms[id];
  Instruction instruction{.type = term.type,
                          .wide = view.follows(Follows::cols),
                          .varies = view.follows(Follows::rows)};
  if (!term.blocks && is_short(term.formula) && can_multiply(term, view)) {
    return multiply(term, view);
  }
  if (term.blocks || is_made_by_blocks(term.kind())) {
    instruction.slot = fusion_.program.input_count++;
    fusion_.inputs.push_back({{id}, view});
    return emit(instruction, std::uint64_t{1} << instruction.slot);
  }
  switch (term.kind()) {
    case Kind::iota:
      instruction.code = instruction.wide     ? Code::col_position
                         : instruction.varies ? Code::row_position
                                              : Code::scalar;
      instruction.slot = scalar(view.row.offset);
      return emit(instruction);
    case Kind::slice:
      return visit(term.inputs[0], {{view.row.follows, view.row.offset + term.formula.row},
                                    {view.col.follows, view.col.offset + term.formula.col}});
    case Kind::map: return map(term, view);
    default: return reduce_row(id, view);
  }
}

bool Fuser::can_multiply(const Term& product, const View& view) const {
  return fusion_.inner == 0 && view.row.follows == Follows::rows &&
         view.col.follows == Follows::cols &&
         fusion_.domain.rows.longest() <= product.layout.rows.longest();
}

kernels::ValueId Fuser::multiply(const Term& product, const View& view) {
  using Role = Fusion::Input::Role;
  const std::uint16_t slot = fusion_.program.input_count;
  fusion_.program.input_count += 2;
  fusion_.inputs.push_back({product.inputs[0], view, Role::left});
  fusion_.inputs.push_back({product.inputs[1], view, Role::right});
  fusion_.inner = plan_->layout_of(product.inputs[0]).cols.extent();
  return emit(
      {.code = Code::product, .type = product.type, .wide = true, .varies = true, .slot = slot},
      std::uint64_t{3} << slot);
}

kernels::ValueId Fuser::map(const Term& term, const View& view) {
  // The tallest operand first: whenever the kernel fills up, a large part is then complete.
  std::array<std::size_t, 3> places{0, 1, 2};
  const std::span operands = std::span(places).first(term.inputs.size());
  std::array heights{-1, -1, -1};
  for (const std::size_t i : operands) heights.at(i) = height(term.inputs[i].term);
  std::ranges::sort(places, {}, [&](std::size_t i) { return std::pair(-heights.at(i), i); });
  Instruction instruction{
      .code = Code::map, .type = term.type, .operation = term.formula.operation};
  std::uint64_t sources = 0;
  for (const std::size_t i : operands) {
    const ValueId operand = instruction.operands.at(i) = visit(term.inputs[i], view);
    if (obstacle_) return 0;
    instruction.wide = instruction.wide || at(operand).wide;
    instruction.varies = instruction.varies || at(operand).varies;
    sources |= notes_[operand].sources;
  }
  if (instruction.wide) {
    for (const std::size_t i : operands) {
      instruction.operands.at(i) = spread(instruction.operands.at(i));
    }
  }
  return emit(instruction, sources);
}

kernels::ValueId Fuser::reduce_row(TermId id, const View& view) {
  const Term& term = plan_->terms[id];
  if (term.is_barrier || view.row != View{}.row ||
      plan_->terms[term.inputs[0].term].layout != fusion_.domain) {
    obstacle_ = id;
    return 0;
  }
  const ValueId cells = visit(term.inputs[0], {});
  if (obstacle_) return 0;
  const ValueId row = spread(cells);
  const Reduction reduction = term.formula.reduction;
  return emit(
      {.code = Code::reduce_row,
       .type = term.type,
       .varies = at(row).varies,
       .reduction = reduction,
       .slot = kernels::has_divisor(reduction) ? scalar(term.formula.bits) : std::uint16_t{0},
       .operands = {row}},
      notes_[row].sources);
}

kernels::ValueId Fuser::spread(ValueId value) {
  if (at(value).wide) return value;
  if (!notes_[value].spread) {
    const ValueId wide = emit({.code = Code::spread,
                               .type = at(value).type,
                               .wide = true,
                               .varies = at(value).varies,
                               .operands = {value}},
                              notes_[value].sources);
    notes_[value].spread = wide;
  }
  return *notes_[value].spread;
}

kernels::ValueId Fuser::emit(const Instruction& instruction, std::uint64_t sources) {
  std::vector<Instruction>& instructions = fusion_.program.instructions;
  instructions.push_back(instruction);
  notes_.push_back({sources});
  // Spreads may pass the limit, so that a term that was complete can always become an output.
  const bool too_long =
      instructions.size() > Program::max_instructions && instruction.code != Code::spread;
  if (!obstacle_ && (too_long || fusion_.inputs.size() > Program::max_inputs)) {
    obstacle_ = tallest_;
  }
  return static_cast<ValueId>(instructions.size() - 1);
}

std::uint16_t Fuser::scalar(std::uint64_t bits) {
  fusion_.scalars.push_back(bits);
  return fusion_.program.scalar_count++;
}

/// The longest chain of operations that computing a term takes here. Slices are none.
int Fuser::height(TermId id) {
  const Term& term = plan_->terms[id];
  if (term.blocks || term.inputs.empty() || is_made_by_blocks(term.kind())) return 0;
  const auto place = [&] { return std::ranges::lower_bound(heights_, std::pair(id, 0)); };
  if (const auto known = place(); known != heights_.end() && known->first == id) {
    return known->second;
  }
  int below = 0;
  for (const Edge input : term.inputs) below = std::max(below, height(input.term));
  return heights_.emplace(place(), id, below + (term.kind() == Kind::slice ? 0 : 1))->second;
}

}  // namespace spillway::runtime
