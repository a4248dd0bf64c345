#include <algorithm>
#include <bit>
#include <limits>
#include <tuple>
#include <utility>

#include "kernels/fused/program.hpp"
#include "runtime/plan/plan.hpp"

namespace spillway::runtime {
namespace {

/// Whether a kernel can hold the reduced row in registers, and go on to use the result.
bool fuses_as_row_reduction(const Plan& plan, const Term& term) {
  if (term.kind() != Kind::reduce || term.formula.axis != per_row) return false;
  const Cuts& cols = plan.terms[term.inputs[0].term].layout.cols;
  return cols.count() == 1 && cols.extent() <= kernels::Program::max_row_width;
}

/// Whether reading it costs no more than reading a stored copy would.
bool is_free(const Plan& plan, const Term& term) {
  if (term.is_leaf || term.kind() == Kind::constant || term.kind() == Kind::iota) return true;
  if (term.kind() == Kind::densify) return true;  // And a stored copy could be huge.
  if (term.kind() != Kind::slice) return false;
  const Term& base = plan.terms[term.inputs[0].term];
  return is_free(plan, base) || (base.is_barrier && base.kind() != Kind::product);
}

/// What the users of a term have in common.
struct Use {
  static constexpr TermId none = std::numeric_limits<TermId>::max();
  static constexpr TermId several = none - 1;

  TermId sink = none;        ///< The kept term that would compute it.
  bool mostly = false;       ///< Some user reads at least half of its cells.
  bool shifted = false;      ///< The sink reads it at several offsets.
  bool repeated = false;     ///< A product reads each of its blocks several times.
  Index row = 0, col = 0;    ///< The offset at which the sink reads it.
  std::uint64_t rounds = 0;  ///< Bit i: work in round i reads it or computes it.
};

class Keeper {
 public:
  Keeper(Plan& plan, const Settings& settings)
      : plan_(&plan), settings_(&settings), uses_(plan.terms.size()) {}

  void run() {
    for (auto id = static_cast<TermId>(plan_->terms.size()); id-- > 0;) {
      Term& term = plan_->terms[id];
      if (term.is_leaf || (!term.is_root && uses_[id].rounds == 0)) continue;
      term.keep = decide(term, uses_[id]);
      pass_on(id, term);
    }
  }

 private:
  [[nodiscard]] Keep decide(const Term& term, const Use& use) const {
    if (term.is_root) return Keep::in_round;
    const bool small = term.size_bytes() <= settings_->block_bytes / 4;
    const bool unfusable = term.is_barrier && (term.kind() != Kind::product || !settings_->fusion);
    // A product with one reader is made block by block for it, and never exists whole.
    const bool shared_product = term.kind() == Kind::product &&
                                (small || term.is_held || use.sink == Use::several || use.shifted);
    if (unfusable || shared_product || (use.repeated && !is_free(*plan_, term))) {
      const bool temporary = !small && !term.is_held && term.kind() != Kind::reduce;
      return temporary ? Keep::on_demand : Keep::in_round;
    }
    if (term.kind() == Kind::product || is_free(*plan_, term)) return Keep::no;
    const int rounds = std::popcount(use.rounds);
    if (small || term.kind() == Kind::reduce) {
      return term.is_held || rounds > 1 ? Keep::in_round : Keep::no;
    }
    if (!use.mostly) return Keep::no;
    if (term.is_held && (was_fused_before(term) || rounds > 2)) return Keep::as_cache;
    return rounds > 2 ? Keep::in_round : Keep::no;
  }

  [[nodiscard]] bool was_fused_before(const Term& term) const {
    bool before = false;
    for (const auto& origin : term.origins) {
      const auto node = origin.lock();
      if (!node || node->frozen()) continue;
      if (plan_->is_rehearsal ? node->was_fused() : node->note_fused()) before = true;
    }
    return before;
  }

  void pass_on(TermId id, const Term& term) {
    const bool kept = term.keep != Keep::no;
    Use own = kept ? Use{id, true} : uses_[id];
    if (term.kind() == Kind::slice) {
      own.row += term.formula.row;
      own.col += term.formula.col;
    }
    const std::uint64_t rounds = kept ? std::uint64_t{1} << term.level : uses_[id].rounds;
    for (std::size_t i = 0; i < term.inputs.size(); ++i) {
      const Term& input = plan_->terms[term.inputs[i].term];
      Use& use = uses_[term.inputs[i].term];
      use.rounds |= rounds;
      const auto offset =
          term.inputs[i].transposed ? std::pair(own.col, own.row) : std::pair(own.row, own.col);
      use.shifted = use.shifted || own.shifted ||
                    (use.sink != Use::none && offset != std::pair(use.row, use.col));
      std::tie(use.row, use.col) = offset;
      use.sink = use.sink == Use::none || use.sink == own.sink ? own.sink : Use::several;
      const bool glimpse =
          term.kind() == Kind::diagonal ||
          (term.kind() == Kind::slice && 2 * term.size_bytes() < input.size_bytes());
      use.mostly = use.mostly || (own.mostly && !glimpse);
      if (term.kind() == Kind::product) {
        use.repeated = use.repeated || (i == 0 ? term.layout.cols : term.layout.rows).count() > 1;
      }
    }
  }

  Plan* plan_;
  const Settings* settings_;
  std::vector<Use> uses_;
};

}  // namespace

void mark_exposed_roots(Plan& plan) {
  std::vector<bool> exposed(plan.terms.size());
  for (std::size_t id = plan.terms.size(); id-- > 0;) {
    Term& term = plan.terms[id];
    if (term.is_leaf || !(term.is_held || exposed[id])) continue;
    term.is_root = !is_recipe(term.kind());
    if (term.is_root) continue;
    for (const Edge input : term.inputs) exposed[input.term] = true;
  }
}

void assign_levels(Plan& plan, const Settings& settings) {
  for (Term& term : plan.terms) {
    if (term.is_leaf) continue;
    const bool fuses = is_recipe(term.kind()) || fuses_as_row_reduction(plan, term);
    const bool computes = term.kind() == Kind::map || term.kind() == Kind::reduce;
    term.is_barrier = !fuses || (computes && !settings.fusion);
    for (const Edge edge : term.inputs) {
      const Term& input = plan.terms[edge.term];
      term.level = std::max(term.level, input.level + (input.is_barrier ? 1 : 0));
    }
  }
}

void choose_kept_terms(Plan& plan, const Settings& settings) { Keeper(plan, settings).run(); }

}  // namespace spillway::runtime
