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

/// The term whose rows are reduced on the way to a column, if the two can share a kernel.
std::optional<TermId> find_reduced(const Fuser::Progress& progress, TermId id,
                                   std::set<TermId>& seen) {
  const Plan& plan = *progress.plan;
  const Term& term = plan.terms[id];
  if (term.cols() != 1 || !seen.insert(id).second) return std::nullopt;
  if (term.form == Form::reduction) {
    const TermId rows = plan.inputs_of(id)[0].term;
    return plan.terms[rows].cols() > 1 ? std::optional(rows) : std::nullopt;
  }
  if (term.form != Form::cells) return std::nullopt;
  for (const Edge input : plan.inputs_of(id)) {
    if (input.transposed || progress.is_loaded(input.term)) continue;
    if (plan.terms[input.term].layout.rows != term.layout.rows) continue;
    if (const auto found = find_reduced(progress, input.term, seen)) return found;
  }
  return std::nullopt;
}

/// Whether a term is a reduction that ends a kernel, as opposed to a value within one.
bool closes(const Fuser::Progress& progress, TermId id) {
  return progress.plan->terms[id].form == Form::reduction && (*progress.choices)[id].is_barrier;
}

}  // namespace

bool Fuser::Progress::is_loaded(TermId id) const {
  const Choice& choice = (*choices)[id];
  return is_settled[id] || choice.keep == Keep::if_room ||
         (choice.keep == Keep::stored && choice.is_barrier);
}

Domain Fuser::Progress::domain_of(TermId sink) const {
  const bool is_closing = closes(*this, sink);
  const TermId cells = is_closing ? plan->inputs_of(sink)[0].term : sink;
  if (is_closing) {
    const Reducing reducing = plan->terms[sink].op->reducing();
    if (reducing.axis == per_row || reducing.has_factor || is_loaded(cells)) return {cells, cells};
  }
  std::set<TermId> seen;
  return {cells, find_reduced(*this, cells, seen).value_or(cells)};
}

Fuser::Fuser(const Progress& progress, TermId first_sink)
    : progress_(&progress),
      fusion_{progress.domain_of(first_sink)},
      domain_(fusion_.domain.in(*progress.plan)) {}

std::optional<TermId> Fuser::add(TermId sink) {
  const bool is_first = fusion_.outputs.empty();
  const std::optional<TermId> obstacle = try_to_add(sink);
  if (obstacle || can_go_by_tiles()) return obstacle;
  if (!is_first) return sink;
  *this = Fuser(*progress_, sink);
  may_tile_ = false;
  return try_to_add(sink);
}

bool Fuser::can_go_by_tiles() const {
  const Program& program = fusion_.program;
  return !program.is_tiled || program.can_go_by_tiles(domain_.cols.longest());
}

bool Fuser::make_room_for_factor(TermId sink) {
  const ElementType type = term(sink).type;
  std::vector<int> widths = fusion_.widths;
  widths.resize(fusion_.outputs.size());
  widths.push_back(static_cast<int>(term(sink).cols()));
  if (!fusion_.suits_tiles(type) || factor_type_.value_or(type) != type ||
      !kernels::can_end_cols(type, domain_.cols.longest(), widths)) {
    return false;
  }
  fusion_.widths = std::move(widths);
  fusion_.program.is_tiled = true;
  factor_type_ = type;
  return true;
}

std::optional<TermId> Fuser::try_to_add(TermId sink) {
  sink_ = sink;
  const bool is_closing = closes(*progress_, sink);
  const TermId cells = is_closing ? input(sink, 0).term : sink;
  if (term(sink).form == Form::fused_blocks && !can_multiply(sink, {})) return sink;
  kernels::Output output;
  if (is_closing) {
    const auto [reduction, axis, has_factor] = term(sink).op->reducing();
    if (has_factor) {
      if (!make_room_for_factor(sink)) return sink;
      output.factor = fusion_.program.input_count++;
      fusion_.loads.push_back({input(sink, 1), {}, Fusion::Load::Role::left, term(sink).cols()});
    }
    output.reduction = reduction;
    output.sink = axis == per_row ? Sink::per_row : axis == per_col ? Sink::per_col : Sink::whole;
    if (kernels::has_divisor(reduction)) output.slot = scalar(sum_of(0, sink, 0));
    if (kernels::finds_position(reduction)) {
      output.slot = scalar(sum_of(0, sink, 1));
      scalar(sum_of(0, sink, 2));
    }
  }
  output.value = visit(cells, {});
  if (!obstacle_ && (term(cells).cols() > 1 || output.sink == Sink::per_row)) {
    output.value = spread(output.value);
  }
  if (!obstacle_ &&
      (!fusion_.program.has_room_for(output.sink) || fusion_.loads.size() > Program::max_inputs)) {
    obstacle_ = sink;
  }
  if (obstacle_) return obstacle_;
  fusion_.program.outputs.push_back(output);
  const std::uint64_t factor = output.factor ? std::uint64_t{1} << *output.factor : 0;
  fusion_.outputs.push_back({sink, notes_[output.value].sources | factor});
  if (factor_type_) fusion_.widths.resize(fusion_.outputs.size());
  return std::nullopt;
}

kernels::ValueId Fuser::visit(Edge edge, View view) {
  return visit(edge.term, edge.transposed ? view.transposed() : view);
}

kernels::ValueId Fuser::visit(TermId id, View view) {
  if (obstacle_) return 0;
  view = view.broadcast_from(term(id).layout);
  for (const Computed& known : values_) {
    if (known.term == id && known.view == view) return known.value;
  }
  const bool is_loaded = id != sink_ && progress_->is_loaded(id);
  const ValueId value = is_loaded ? load(id, view) : term(id).op->fuse(*this, id, view);
  if (obstacle_) return 0;
  values_.push_back({id, view, value});
  if (const int its = height(id); its > tallest_height_ && id != sink_) {
    tallest_ = id;
    tallest_height_ = its;
  }
  return value;
}

kernels::ValueId Fuser::load(TermId id, const View& view) {
  const std::uint16_t slot = fusion_.program.input_count++;
  fusion_.loads.push_back({{id}, view});
  return emit({.type = term(id).type,
               .wide = view.follows(Follows::cols),
               .varies = view.follows(Follows::rows),
               .slot = slot},
              std::uint64_t{1} << slot);
}

kernels::ValueId Fuser::number(TermId id) {
  return emit({.code = Code::scalar, .type = term(id).type, .slot = scalar(sum_of(0, id, 0))});
}

kernels::ValueId Fuser::position(TermId id, const View& view) {
  const bool wide = view.follows(Follows::cols);
  const bool varies = view.follows(Follows::rows);
  const Code code = wide ? Code::col_position : varies ? Code::row_position : Code::scalar;
  return emit({.code = code,
               .type = term(id).type,
               .wide = wide,
               .varies = varies,
               .slot = scalar(view.row.offset)});
}

kernels::ValueId Fuser::shifted(TermId id, View view) {
  const Layout whole = progress_->plan->layout_of(input(id, 0));
  if (term(id).rows() != whole.rows.extent()) view.row.offset = sum_of(view.row.offset, id, 0);
  if (term(id).cols() != whole.cols.extent()) view.col.offset = sum_of(view.col.offset, id, 1);
  return visit(input(id, 0), view);
}

bool Fuser::can_multiply(TermId product, const View& view) const {
  // Only a kernel with narrow tiles has the registers for two.
  const bool has_room =
      fusion_.inner == 0 ||
      (factor_type_ && fusion_.inner == inner_of(product) &&
       std::ranges::count(fusion_.program.instructions, Code::product, &Instruction::code) == 1);
  return has_room && view.row.follows == Follows::rows && view.col.follows == Follows::cols &&
         domain_.rows.longest() <= term(product).layout.rows.longest() &&
         domain_.cols.longest() <= term(product).layout.cols.longest();
}

kernels::ValueId Fuser::product(TermId id, const View& view, bool is_tiled, bool may_adjust) {
  const Index inner = inner_of(id);
  const bool suits_kernel =
      factor_type_ ? factor_type_ == term(id).type &&
                         (is_tiled || kernels::can_tile_short_product(term(id).type, inner))
                   : !is_tiled || may_tile_;
  if (!suits_kernel || !can_multiply(id, view)) return load(id, view);
  fusion_.program.is_tiled = is_tiled || factor_type_;
  using Role = Fusion::Load::Role;
  const std::uint16_t slot = fusion_.program.input_count;
  fusion_.program.input_count += 2;
  fusion_.loads.push_back({input(id, 0), view, Role::left, inner});
  fusion_.loads.push_back({input(id, 1), view, Role::right, inner});
  fusion_.inner = inner;
  if (may_adjust) adjust_left(id, view);
  return emit(
      {.code = Code::product, .type = term(id).type, .wide = true, .varies = true, .slot = slot},
      (std::uint64_t{1} << fusion_.loads.size()) - (std::uint64_t{1} << slot));
}

// A fuser of its own goes over the operand's cells. It shares only the numbers and the scalars.
void Fuser::adjust_left(TermId product, const View& view) {
  Fuser operand = *this;
  operand.fusion_ = {
      .domain = fusion_.domain, .numbers = fusion_.numbers, .scalars = fusion_.scalars};
  operand.fusion_.program.scalar_count = fusion_.program.scalar_count;
  operand.values_.clear();
  operand.notes_.clear();
  const ValueId last = operand.visit(input(product, 0), {view.row, View{}.col});
  std::vector<Instruction>& steps = operand.fusion_.program.instructions;
  if (operand.obstacle_ || last + 1U != steps.size() || steps.back().code != Code::map) return;
  // A kernel has a copy of this code for each cell that a thread holds.
  constexpr double most_work = 6;
  double work = 0;
  for (const Computed& known : operand.values_) {
    if (!progress_->is_loaded(known.term)) work += term(known.term).op->work();
  }
  if (work > most_work) return;

  const auto slot = static_cast<std::uint16_t>(fusion_.loads.size() - 2);
  std::vector<Fusion::Load> loads = fusion_.loads;
  int matrices = 0;
  for (Instruction& step : steps) {
    if (step.code == Code::map || step.code == Code::spread || step.code == Code::scalar) continue;
    if (step.code != Code::load) return;
    Fusion::Load load = operand.fusion_.loads[step.slot];
    if (step.wide) {
      if (load.view.col.follows != Follows::cols)
        load = {{load.edge.term, true}, load.view.transposed()};
      if (load.view.col != View{}.col) return;
      load = {load.edge, load.view, Fusion::Load::Role::left, fusion_.inner};
    }
    if (step.wide && step.varies) {
      if (step.type != term(product).type || !progress_->is_loaded(load.edge.term)) return;
      ++matrices;
      loads[step.slot = slot] = load;
    } else {
      step.slot = static_cast<std::uint16_t>(loads.size());
      loads.push_back(load);
    }
  }
  if (matrices != 1 || loads.size() > Program::max_inputs / 2) return;
  fusion_.loads = std::move(loads);
  fusion_.numbers = std::move(operand.fusion_.numbers);
  fusion_.scalars = std::move(operand.fusion_.scalars);
  fusion_.program.input_count = static_cast<std::uint16_t>(fusion_.loads.size());
  fusion_.program.scalar_count = operand.fusion_.program.scalar_count;
  fusion_.program.adjustments[slot] = std::move(steps);
}

kernels::ValueId Fuser::map(TermId id, Operation operation, const View& view) {
  // The tallest operand first: whenever the kernel fills up, a large part is then complete.
  std::array<std::size_t, 3> order{0, 1, 2};
  const std::span operands = std::span(order).first(term(id).inputs.count);
  std::array heights{-1, -1, -1};
  for (const std::size_t i : operands) heights.at(i) = height(input(id, i).term);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-heights.at(i), i); });
  if (operation == Operation::cast) {
    const ValueId operand = visit(input(id, 0), view);
    return obstacle_ ? 0 : converted(operand, term(id).type);
  }
  const ElementType arithmetic = kernels::arithmetic_type(term(input(id, 0).term).type);
  Instruction instruction{.code = Code::map,
                          .type = kernels::is_random(operation) ? term(id).type : arithmetic,
                          .operation = operation};
  std::uint64_t sources = 0;
  for (const std::size_t i : operands) {
    const ValueId given = visit(input(id, i), view);
    if (obstacle_) return 0;
    const ValueId operand = instruction.operands.at(i) = converted(given, arithmetic);
    instruction.wide = instruction.wide || at(operand).wide;
    instruction.varies = instruction.varies || at(operand).varies;
    sources |= notes_[operand].sources;
  }
  if (instruction.wide) {
    for (const std::size_t i : operands) {
      instruction.operands.at(i) = spread(instruction.operands.at(i));
    }
  }
  return converted(emit(instruction, sources), term(id).type);
}

kernels::ValueId Fuser::converted(ValueId value, ElementType type) {
  const ElementType from = at(value).type;
  if (from == type) return value;
  if (!kernels::is_working_type(from) && !kernels::is_working_type(type)) {
    const bool meets_real = kernels::is_real_type(from) || kernels::is_real_type(type);
    value = converted(value, !meets_real          ? ElementType::int64
                             : size_of(from) <= 2 ? ElementType::float32
                                                  : ElementType::float64);
  }
  const Instruction cast{Code::map, type, at(value).wide, at(value).varies, Operation::cast,
                         {},        0,    {value}};
  const std::vector<Instruction>& earlier = fusion_.program.instructions;
  const auto known = std::find(earlier.begin() + value, earlier.end(), cast);
  return known != earlier.end() ? static_cast<ValueId>(known - earlier.begin())
                                : emit(cast, notes_[value].sources);
}

kernels::ValueId Fuser::reduce_row(TermId id, const View& view) {
  const TermId rows = input(id, 0).term;
  if (view.row != View{}.row || term(rows).layout != domain_ ||
      (factor_type_ && domain_.cols.longest() > Program::narrow_tile_cols)) {
    obstacle_ = id;
    return 0;
  }
  const ValueId cells = visit(rows, {});
  if (obstacle_) return 0;
  const ValueId row = spread(cells);
  const Reduction reduction = term(id).op->reducing().reduction;
  return emit(
      {.code = Code::reduce_row,
       .type = term(id).type,
       .varies = at(row).varies,
       .reduction = reduction,
       .slot = kernels::has_divisor(reduction) ? scalar(sum_of(0, id, 0)) : std::uint16_t{0},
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
  if (!obstacle_ && (too_long || fusion_.loads.size() > Program::max_inputs)) obstacle_ = tallest_;
  return static_cast<ValueId>(instructions.size() - 1);
}

Index Fuser::sum_of(Index earlier, TermId id, std::uint32_t parameter) {
  std::vector<Fusion::Number>& numbers = fusion_.numbers;
  const Fusion::Number sum{earlier, id, parameter};
  const Index position = std::find(numbers.begin() + 1, numbers.end(), sum) - numbers.begin();
  if (position == std::ssize(numbers)) numbers.push_back(sum);
  return position;
}

std::uint16_t Fuser::scalar(Index number) {
  fusion_.scalars.push_back(number);
  return fusion_.program.scalar_count++;
}

/// The longest chain of operations that computing a term takes here. Slices are none.
int Fuser::height(TermId id) {
  const Form form = term(id).form;
  const bool is_computed = form == Form::cells || form == Form::view || form == Form::reduction;
  if (!is_computed || term(id).inputs.count == 0 || progress_->is_loaded(id)) return 0;
  const auto entry = [&] { return std::ranges::lower_bound(heights_, std::pair(id, 0)); };
  if (const auto known = entry(); known != heights_.end() && known->first == id) {
    return known->second;
  }
  int below = 0;
  for (const Edge edge : progress_->plan->inputs_of(id)) below = std::max(below, height(edge.term));
  return heights_.emplace(entry(), id, below + (form == Form::view ? 0 : 1))->second;
}

}  // namespace spillway::runtime
