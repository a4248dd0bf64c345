#include "runtime/plan/choices.hpp"

#include <algorithm>

#include "kernels/fused/program.hpp"
#include "runtime/plan/cost.hpp"
#include "runtime/plan/readers.hpp"

namespace spillway::runtime {
namespace {

/// A term is computed more than once above this many passes, which allows for rounding.
constexpr double one_pass = 1 + 1e-9;

bool is_worth_spilling(const Cost& cost) { return cost.reads >= 1 || cost.total() > 8; }

/// What is known of a term from those below it.
struct Basis {
  bool is_free = false;          ///< Reading it costs no more than reading a stored copy would.
  bool updates_settled = false;  ///< It changes cells of a settled value, perhaps in several steps.
  /// The size of the largest value that it reads, cheaply, and that the plan updates.
  std::size_t pinned_bytes = 0;
};

/// What is known of it from those above.
struct Demand {
  Readers readers;
  bool is_exposed = false;
  bool is_wanted_again = false;
  bool is_pasted = false;        ///< An update writes it over part of another value.
  bool is_left_visible = false;  ///< As the input of an operation that stays visible.
};

class Chooser {
 public:
  /// Costs are estimated as if the terms that `assumed` keeps were stored. It may be empty.
  Chooser(const Plan& plan, const Settings& settings, Choices assumed)
      : plan_(&plan),
        assumed_(std::move(assumed)),
        settings_(&settings),
        choices_(plan.terms.size()),
        bases_(plan.terms.size()),
        demands_(plan.terms.size()),
        is_reduced_(plan.terms.size()) {}

  Choices run() {
    const auto count = static_cast<TermId>(plan_->terms.size());
    std::vector<bool> is_updated(count);
    for (TermId id = 0; id < count; ++id) {
      if (term(id).is_leaf()) continue;
      if (term(id).op->updates()) is_updated[plan_->inputs_of(id)[0].term] = true;
      if (term(id).form == Form::reduction) is_reduced_[plan_->inputs_of(id)[0].term] = true;
    }
    for (TermId id = 0; id < count; ++id) {
      if (!term(id).is_leaf()) look_down(id, is_updated);
    }
    if (assumed_.empty()) assumed_ = choices_;
    for (TermId id = count; id-- > 0;) {
      choices_[id].is_exposed = demands_[id].is_exposed;
      if (term(id).is_leaf()) continue;
      if (term(id).goal == Goal::none && demands_[id].readers.all().empty()) continue;
      if (term(id).is_made_in_whole_blocks()) {
        demands_[id].readers.round_up_to(Grain::of(term(id).layout));
      }
      if (term(id).form == Form::fused_blocks) {
        const auto tile_cols =
            kernels::Program::tile_row_bytes / static_cast<Index>(size_of(term(id).type));
        demands_[id].readers.round_cols_up_to(std::min(tile_cols, term(id).layout.cols.longest()));
      }
      choose_for(id);
      pass_down(id);
    }
    return std::move(choices_);
  }

 private:
  [[nodiscard]] const Term& term(TermId id) const { return plan_->terms[id]; }
  [[nodiscard]] bool is_small(TermId id) const {
    return settings_->is_small(term(id).size_bytes());
  }

  /// Whether a kernel can hold the reduced row in registers, and go on to use the result.
  [[nodiscard]] bool is_row_reduction(TermId id) const {
    if (term(id).form != Form::reduction || term(id).op->reducing().axis != per_row) return false;
    // Its sum must have the same bits whether or not another thread has stored it by then.
    if (term(id).is_held && is_reduced_[id]) return false;
    const Cuts& cols = term(plan_->inputs_of(id)[0].term).layout.cols;
    return cols.count() == 1 && cols.extent() <= kernels::Program::max_row_width;
  }

  [[nodiscard]] bool must_be_stored(TermId id) const {
    const Form form = term(id).form;
    return form == Form::whole ||
           (choices_[id].is_barrier && (form == Form::reduction || form == Form::cells));
  }

  void look_down(TermId id, const std::vector<bool>& is_updated) {
    const Term& own = term(id);
    const auto inputs = plan_->inputs_of(id);
    const bool computes =
        own.form == Form::reduction || (own.form == Form::cells && !inputs.empty());
    choices_[id].is_barrier =
        !(is_cheap(own.form) || is_row_reduction(id)) || (computes && !settings_->fusion);
    Basis& basis = bases_[id];
    basis.is_free = is_cheap(own.form) && !computes;
    for (const Edge edge : inputs) {
      const TermId input = edge.term;
      const Choice& below = choices_[input];
      choices_[id].level = std::max(choices_[id].level, below.level + (below.is_barrier ? 1 : 0));
      if (own.form == Form::view) {
        basis.is_free = term(input).is_leaf() || bases_[input].is_free || must_be_stored(input);
      }
      if (!is_cheap(own.form)) continue;
      // A wider copy of narrow cells would take back the room that they save.
      if (computes && inputs.size() == 1 && !kernels::is_working_type(term(input).type) &&
          size_of(own.type) > size_of(term(input).type) && own.op->work() < 1) {
        basis.is_free = own.form == Form::cells && (term(input).is_leaf() || bases_[input].is_free);
      }
      basis.pinned_bytes = std::max({basis.pinned_bytes, bases_[input].pinned_bytes,
                                     is_updated[input] ? term(input).size_bytes() : 0});
    }
    if (own.op->updates()) {
      const TermId base = inputs[0].term;
      basis.updates_settled = term(base).form == Form::whole || bases_[base].updates_settled;
    }
  }

  /// Why a term should be kept; nothing if it should not.
  std::string_view reason_to_keep(TermId id) {
    const Term& own = term(id);
    const Demand& demand = demands_[id];
    const bool is_shared = demand.readers.all().size() > 1 || demand.readers.passes() > one_pass;
    if (own.goal == Goal::store) return "it is the result";
    if (must_be_stored(id)) {
      return own.form == Form::cells ? "fusion is off" : "it cannot be made a part at a time";
    }
    if (own.goal == Goal::settle) return "later work starts from it";
    if (demand.is_left_visible && !plan_->inputs_of(id).empty()) return "its reader is kept";
    const std::size_t pinned_bytes = bases_[id].pinned_bytes;
    if (pinned_bytes / 4 >= own.size_bytes() && !settings_->is_small(pinned_bytes) &&
        (own.is_held || is_shared || demand.is_pasted)) {
      return "the matrix that it reads can then be updated in place";
    }
    if (bases_[id].is_free) return {};
    if (own.form == Form::blocks || own.form == Form::fused_blocks) return reason_for_blocks(id);
    if (!is_small(id) && own.form != Form::reduction) return reason_for_cells(id);
    return own.is_held ? "the program holds it" : is_shared ? "it is read more than once" : "";
  }

  /// Whether its readers can do without a copy, which would add a good share to their time. So it
  /// is for distances between short rows, which a program may name and still read only once.
  [[nodiscard]] bool costs_much_to_write(TermId id) const {
    if (term(id).form != Form::fused_blocks || demands_[id].readers.any_pulls()) return false;
    return cost_of(*plan_, assumed_, id).total() <= (term(id).op->stays_visible() ? 16 : 4);
  }

  std::string_view reason_for_blocks(TermId id) {
    const double passes = demands_[id].readers.passes();
    if (!settings_->fusion) return "fusion is off";
    if (is_small(id)) return "it is small";
    if (bases_[id].updates_settled) return "it updates a stored matrix";
    if (passes > one_pass) return "it is read more than once";
    if (!choices_[id].is_exposed) return {};
    if (costs_much_to_write(id)) return reason_for_cells(id);
    if (passes >= 0.5 || term(id).is_overdue) return "the program holds it";
    const auto is_larger = [&](Edge input) {
      return term(input.term).is_leaf() && term(input.term).size_bytes() > term(id).size_bytes();
    };
    if (std::ranges::any_of(plan_->inputs_of(id), is_larger) && !term(id).op->copies()) {
      return "it would keep a larger matrix alive";
    }
    // Updates that are only ever glanced at would otherwise pile up.
    choices_[id].waste = static_cast<float>(term(id).op->updates() ? 0.25 : passes);
    return {};
  }

  std::string_view reason_for_cells(TermId id) {
    const Demand& demand = demands_[id];
    const double passes = demand.readers.passes();
    const bool is_exposed = choices_[id].is_exposed && passes >= 0.5;
    if (!is_exposed && passes <= one_pass) return {};
    if (is_exposed && (demand.is_wanted_again || term(id).role == Node::Role::values))
      return "the program holds it";
    // A copy takes a write and a read, and saves all but a read on each further pass. For a reader
    // that pulls, it is written in any case.
    const double saving = std::max((cost_of(*plan_, assumed_, id).total() - 1) / 2,
                                   demand.readers.any_pulls() ? 0.5 : 0.0);
    if ((passes - 1) * saving >= 1) return "it is read too often to compute again";
    // A few cheap operations hide behind the loads, however often they run.
    if (!is_exposed || saving < 0.125) return {};
    if (term(id).is_overdue) return "the program keeps using it";
    choices_[id].waste = static_cast<float>(passes * saving);
    return {};
  }

  void choose_for(TermId id) {
    const Term& own = term(id);
    Choice& choice = choices_[id];
    choice.is_exposed = own.is_held || own.goal != Goal::none || choice.is_exposed;
    choice.reason = reason_to_keep(id);
    if (choice.reason.empty()) return;
    const bool is_certain = own.goal == Goal::store || must_be_stored(id) || is_small(id) ||
                            own.form == Form::reduction;
    choice.keep = is_certain ? Keep::stored : Keep::if_room;
    choice.is_deferred = !is_small(id) && own.goal == Goal::none && own.form != Form::reduction &&
                         (!own.is_held || !is_certain);
    if (!is_certain) choice.is_worth_spilling = is_worth_spilling(cost_of(*plan_, assumed_, id));
  }

  /// Who computes a term, and how often.
  [[nodiscard]] std::vector<Readers::Reader> makers_of(TermId id) const {
    const Form form = term(id).form;
    const Choice& choice = choices_[id];
    const bool is_fused = form == Form::cells || form == Form::reduction;
    const std::uint64_t itself = 2 * std::uint64_t{id} + 1;
    if (choice.keep == Keep::stored && is_fused) {
      return {{2 * static_cast<std::uint64_t>(choice.level), 1, false}};
    }
    if (choice.keep != Keep::no) return {{itself, 1, !is_fused}};
    const Readers& readers = demands_[id].readers;
    if (!is_fused && form != Form::view) return {{itself, readers.passes(), true, readers.grain()}};
    std::vector<Readers::Reader> makers = readers.all();
    for (Readers::Reader& maker : makers) {
      if (form == Form::view || maker.pulls) maker.identity = maker.identity * 1'000'003 + itself;
      maker.pulls = maker.pulls && form == Form::view;
    }
    return makers;
  }

  /// The rectangles of an input that are asked for, when a term is made in those of `made`.
  [[nodiscard]] Grain grain_of(TermId id, Edge input, const Reading& reading, Grain made) const {
    const Term& own = term(id);
    const Layout layout = plan_->layout_of(input);
    made = made.within(Grain::of(own.layout));
    Grain grain = reading.grain;
    if (own.form == Form::cells || own.form == Form::view || own.op->copies()) {
      grain = grain.within(made);
    } else if (is_row_reduction(id)) {
      grain.rows = made.rows;
    }
    grain = grain.within(Grain::of(layout));
    return input.transposed ? grain.transposed() : grain;
  }

  void pass_down(TermId id) {
    const Op& op = *term(id).op;
    const Choice& choice = choices_[id];
    const std::vector<Readers::Reader> makers = makers_of(id);
    for (std::size_t i = 0; const Edge edge : plan_->inputs_of(id)) {
      const Reading reading = op.reading(i);
      Demand& demand = demands_[edge.term];
      const bool is_vector = term(edge.term).rows() == 1 || term(edge.term).cols() == 1;
      for (Readers::Reader maker : makers) {
        if (term(id).form == Form::reduction && i > 0) maker = {2 * id + 1U, maker.passes, true};
        // A kernel goes over a matrix and its transpose separately.
        const bool is_turned = edge.transposed && !maker.pulls && !is_vector;
        demand.readers.add({is_turned ? ~maker.identity : maker.identity,
                            maker.passes * reading.passes, maker.pulls && !reading.ends_kernel,
                            grain_of(id, edge, reading, maker.grain)});
      }
      demand.is_exposed = demand.is_exposed || (choice.is_exposed && choice.keep == Keep::no);
      demand.is_wanted_again = demand.is_wanted_again || reading.is_wanted_again;
      demand.is_pasted = demand.is_pasted || (op.updates() && i > 0);
      if (choice.keep == Keep::if_room && choice.is_exposed && op.stays_visible()) {
        demand.is_left_visible = demand.is_exposed = true;
      }
      ++i;
    }
  }

  const Plan* plan_;
  Choices assumed_;
  const Settings* settings_;
  Choices choices_;
  std::vector<Basis> bases_;
  std::vector<Demand> demands_;
  std::vector<bool> is_reduced_;
};

}  // namespace

// Readers are chosen for before their inputs, and so may be kept to save making an input that is
// then kept anyway. A second round knows that.
Choices choose(const Plan& plan, const Settings& settings) {
  Choices first = Chooser(plan, settings, {}).run();
  const auto is_in_doubt = [](const Choice& choice) {
    return choice.keep == Keep::if_room || choice.waste > 0;
  };
  if (std::ranges::none_of(first, is_in_doubt)) return first;
  return Chooser(plan, settings, std::move(first)).run();
}

void keep_apart(const Plan& plan, TermId id, const Settings& settings, Choices& choices) {
  const Term& term = plan.terms[id];
  Choice& choice = choices[id];
  if (choice.keep != Keep::no) return;
  const bool is_certain = settings.is_small(term.size_bytes()) || term.form == Form::reduction;
  choice.keep = is_certain ? Keep::stored : Keep::if_room;
  choice.reason = "it does not fit its reader's kernel";
  choice.waste = 0;
  if (!is_certain) choice.is_worth_spilling = is_worth_spilling(cost_of(plan, choices, id));
}

}  // namespace spillway::runtime
