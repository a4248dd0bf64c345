#include "runtime/inspect/explain.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <spillway/errors.hpp>

#include "runtime/graph/build.hpp"
#include "runtime/graph/sparse_layout.hpp"
#include "runtime/lowering/replay.hpp"
#include "scheduler/rehearsal.hpp"

namespace spillway::runtime {
namespace {

using device::format_bytes;
using scheduler::Rehearsal;

std::string amount(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string shape_and_type(const Layout& layout, ElementType type) {
  return fmt::format("{} x {} {}", layout.rows.extent(), layout.cols.extent(),
                     kernels::name_of(type));
}

std::string shape_and_blocks(const Layout& layout, ElementType type) {
  return fmt::format("{}, {} of up to {} x {}", shape_and_type(layout, type),
                     amount(layout.block_count(), "block"), layout.rows.longest(),
                     layout.cols.longest());
}

/// What a term is, with its blocks if `in_blocks`.
std::string kind_of(const Term& term, bool in_blocks) {
  switch (term.role) {
    case Node::Role::pattern:
      return fmt::format("a sparse pattern, {}", amount(term.layout.block_count(), "tile"));
    case Node::Role::values:
      return fmt::format("{} {} entries of a sparse matrix", term.rows(),
                         kernels::name_of(term.type));
    case Node::Role::results: return "several results";
    case Node::Role::matrix: break;
  }
  return (in_blocks ? shape_and_blocks : shape_and_type)(term.layout, term.type);
}

std::string heading_of(const Handle& matrix) {
  const Node::Sparse* sparse = matrix.node->sparse();
  if (sparse == nullptr) return shape_and_blocks(layout_of(matrix), matrix.node->type());
  return fmt::format("{}, sparse, {}", shape_and_type(layout_of(matrix), matrix.node->type()),
                     amount(2 * sparse->layout->tiles.size(), "block"));
}

std::string made_by(const Node& node) {
  return node.call() != nullptr ? fmt::format(", made by {}", node.call()) : "";
}

std::string kernels_and_moves(const Rehearsal& rehearsal) {
  std::string text;
  int number = 0;
  for (const Rehearsal::Stage& stage : rehearsal.stages()) {
    text += fmt::format("  {}. {}: {}, reading {} and writing {}\n", ++number, stage.kernel,
                        amount(stage.tasks, "task"), format_bytes(stage.read_bytes),
                        format_bytes(stage.written_bytes));
  }
  const Rehearsal::Moves moves = rehearsal.moves();
  return text + fmt::format(
                    "to move: {} from the host, {} from the disk or a lender, {} between devices, "
                    "{} from other ranks\n",
                    format_bytes(moves.from_host), format_bytes(moves.from_store),
                    format_bytes(moves.between_devices), format_bytes(moves.between_ranks));
}

/// A line for each operand and each operation of a plan.
class Listing {
 public:
  Listing(const Plan& plan, const Schedule& schedule, const std::vector<TermId>& unstored)
      : plan_(&plan), schedule_(&schedule), unstored_(&unstored), names_(plan.terms.size()) {}

  std::string text() {
    for (TermId id = 0; id < plan_->terms.size(); ++id) {
      if (plan_->terms[id].is_leaf()) add_operand(id);
    }
    add_operation(plan_->roots[0]);
    return std::move(text_);
  }

 private:
  /// Its number, and its label if it has one.
  const std::string& name(TermId id) {
    names_[id] = fmt::format("#{}", ++count_);
    device::LabelText label;
    plan_->for_each_node(id,
                         [&](const auto& node) { label = node->label() ? node->label() : label; });
    if (label) names_[id] += fmt::format(" {:?}", *label);
    return names_[id];
  }

  void add_operand(TermId id) {
    const Term& term = plan_->terms[id];
    text_ += fmt::format("  from {}: {}", kind_of(term, true), name(id));
    plan_->for_each_node(id, [&](const auto& node) { text_ += made_by(*node); });
    text_ += term.recipe ? ", which is made again when it is read\n" : "\n";
  }

  void add_operation(TermId id) {
    const Term& term = plan_->terms[id];
    if (!names_[id].empty()) return;
    if (term.inputs.count == 0 && schedule_->choices[id].keep == Keep::no) {
      names_[id] = term.op->name();
      return;
    }
    std::vector<std::string> inputs;
    for (const Edge input : plan_->inputs_of(id)) {
      add_operation(input.term);
      inputs.push_back(names_[input.term] + (input.transposed ? ".t()" : ""));
    }
    if (term.form == Form::reduction && term.op->reducing().axis != Axis::whole) {
      inputs.emplace_back(term.op->reducing().axis == per_row ? "per_row" : "per_col");
    }
    text_ += fmt::format("  {} = {}({}): {}, {}\n", name(id), term.op->name(),
                         fmt::join(inputs, ", "), kind_of(term, false), fate(id));
  }

  [[nodiscard]] std::string fate(TermId id) const {
    const Choice& choice = schedule_->choices[id];
    const Term& term = plan_->terms[id];
    if (choice.keep == Keep::no) {
      const bool is_pulled = term.form == Form::blocks || term.form == Form::expansion ||
                             schedule_->kernel_of[id] != Schedule::no_kernel;
      return is_pulled ? "made a block at a time" : "fused";
    }
    if (std::ranges::count(*unstored_, id) > 0) {
      return fmt::format(
          "made again when it is read: {}, but {} would take too much of the budgets",
          choice.reason, format_bytes(term.size_bytes()));
    }
    return fmt::format("stored ({}): {}", format_bytes(term.size_bytes()), choice.reason);
  }

  const Plan* plan_;
  const Schedule* schedule_;
  const std::vector<TermId>* unstored_;
  std::vector<std::string> names_;
  int count_ = 0;
  std::string text_;
};

}  // namespace

std::string explanation_of(const Handle& matrix) {
  Engine& engine = *matrix.node->engine();
  const Handle numbers = numbers_of(matrix);
  Plan plan = capture({&numbers, 1});
  Term& root = plan.terms[plan.roots[0]];
  if (root.blocks) {
    return fmt::format("{}: evaluated already{}\n", heading_of(matrix), made_by(*numbers.node));
  }
  root.goal = Goal::store;
  const auto schedule = build_schedule(plan, engine);
  const Rehearsal rehearsal(engine.scheduler(), engine.rank(),
                            engine.cluster() != nullptr ? engine.cluster()->sites()
                                                        : scheduler::Sites({engine.pool().size()}));
  Replay replay(engine, plan, schedule, 0);
  std::string outcome;
  try {
    replay.run();
    outcome = kernels_and_moves(rehearsal);
  } catch (const OutOfMemory& error) {
    outcome = fmt::format("it cannot run: {}\n", error.what());
  }
  return fmt::format("{}\n{}{}", heading_of(matrix),
                     Listing(plan, *schedule, replay.unstored()).text(), outcome);
}

}  // namespace spillway::runtime
