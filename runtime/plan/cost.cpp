#include "runtime/plan/cost.hpp"

#include <set>

namespace spillway::runtime {
namespace {

class Estimate {
 public:
  Estimate(const Plan& plan, const Choices& choices) : plan_(&plan), choices_(&choices) {}

  Cost of(TermId id) {
    add(id, 0, 1);
    const auto bytes = static_cast<double>(plan_->terms[id].size_bytes());
    // So long a computation is dear, whatever its parts are.
    const double excess = seen_.size() > most_terms ? 16 : 0;
    return {bytes_.reads / bytes, bytes_.work / bytes + excess};
  }

 private:
  static constexpr std::size_t most_terms = 256;

  /// A kernel computes a term once for each way of looking at it, which `view` stands for.
  void add(TermId id, std::uint64_t view, double share) {
    const Term& term = plan_->terms[id];
    bytes_.work += share * static_cast<double>(term.layout.cells()) * term.op->work();
    if (term.form == Form::view) view = view * 1'000'003 + id + 1;
    for (std::size_t i = 0; const Edge edge : plan_->inputs_of(id)) {
      const double passes = share * term.op->reading(i++).passes;
      if (seen_.size() > most_terms || !seen_.emplace(edge.term, view).second) continue;
      const Term& input = plan_->terms[edge.term];
      const double bytes = passes * static_cast<double>(input.size_bytes());
      const Choice& choice = (*choices_)[edge.term];
      const bool is_stored = input.is_leaf() || input.form == Form::whole ||
                             choice.keep != Keep::no ||
                             (input.form == Form::reduction && choice.is_barrier);
      if (is_stored) {
        bytes_.reads += bytes;
        continue;
      }
      // Tasks of its own write it, and the reader's kernel loads it.
      if (input.form == Form::blocks || input.form == Form::expansion) bytes_.work += 2 * bytes;
      add(edge.term, view, passes);
    }
  }

  const Plan* plan_;
  const Choices* choices_;
  std::set<std::pair<TermId, std::uint64_t>> seen_;
  Cost bytes_;
};

}  // namespace

Cost cost_of(const Plan& plan, const Choices& choices, TermId id) {
  return Estimate(plan, choices).of(id);
}

}  // namespace spillway::runtime
