#include <algorithm>
#include <cmath>
#include <random>
#include <utility>

#include "tests/support/random/steps.hpp"
#include "tests/support/reference.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test::steps {
namespace {

class Generator {
 public:
  // Sparse operations start at once, which cuts fusion short, so half the programs have none.
  explicit Generator(Seed seed)
      : engine_(seed.value), uses_sparse_(seed.value % 4 == 1 || seed.value % 4 == 2) {}

  std::vector<Step> generate(std::size_t operations) && {
    add_input(some_extents());
    while (operations > 0) {
      const std::size_t size_before = steps_.size();
      Step step = propose();
      if (work_out(step, steps_)) {
        steps_.push_back(std::move(step));
        --operations;
      } else {
        steps_.resize(size_before);
      }
    }
    choose_lifetimes();
    return std::move(steps_);
  }

 private:
  Index below(Index limit) { return static_cast<Index>(engine_() >> 1U) % limit; }
  bool one_in(Index n) { return below(n) == 0; }
  std::size_t position_in(std::size_t size) { return engine_() % size; }

  Index some_extent() {
    constexpr std::array<Index, 9> choices{1, 2, 5, 16, 17, 33, 64, 75, 190};
    return choices.at(position_in(choices.size()));
  }

  Extents some_extents() { return {some_extent(), some_extent()}; }

  Range some_range(Index extent) {
    if (one_in(3)) return {0, extent};
    const Index begin = below(extent / 2 + 1) % extent;
    return {begin, extent - below((extent - begin + 1) / 2)};
  }

  Extents broadcastable_to(Extents extents) {
    return {one_in(4) ? 1 : extents.rows, one_in(4) ? 1 : extents.cols};
  }

  std::size_t add_input(Extents extents) {
    Step step{.wanted = random_integers(extents.rows, extents.cols, Seed{engine_()})};
    if (uses_sparse_ && !one_in(3)) {
      const Cell density = one_in(2) ? 0.03L : 0.3L;
      step.wanted = thinned(step.wanted, density, Seed{engine_()});
      step.is_sparse_input = true;
    }
    step.magnitude = reference::magnitude(step.wanted);
    steps_.push_back(std::move(step));
    return steps_.size() - 1;
  }

  // An earlier value if one has these extents, so that the graph shares nodes; else a new input.
  std::size_t value_with(Extents extents) {
    std::vector<std::size_t> candidates;
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      const HostMatrix& value = steps_[i].wanted;
      if (value.rows() == extents.rows && value.cols() == extents.cols) candidates.push_back(i);
    }
    if (candidates.empty() || one_in(4)) return add_input(extents);
    return candidates[position_in(candidates.size())];
  }

  std::size_t first_operand() {
    if (one_in(10)) return add_input(some_extents());
    return one_in(3) ? position_in(steps_.size()) : steps_.size() - 1;
  }

  Extents some_reshaping(Index rows, Index cols) {
    constexpr Index longest_side = 400;
    std::vector<Extents> choices{{cols, rows}};
    for (Index height = 1; height <= longest_side; ++height) {
      const Index width = rows * cols / height;
      if (height * width == rows * cols && width <= longest_side)
        choices.push_back({height, width});
    }
    return choices[position_in(choices.size())];
  }

  // What one device takes whole stays within a few tiny blocks, for the sake of small budgets.
  Step propose_factorisation(Kind kind) {
    constexpr std::array<Index, 4> short_sides{1, 2, 5, 16};
    const bool is_tiled = kind >= Kind::cholesky;
    const Index side = is_tiled ? std::min<Index>(some_extent(), 75)
                                : short_sides.at(position_in(short_sides.size()));
    Extents extents{kind >= Kind::eigh ? side : some_extent(), side};
    if (one_in(4)) std::swap(extents.rows, extents.cols);

    const std::size_t recent = first_operand();
    const HostMatrix& whole = steps_[recent].wanted;
    Step step{.kind = kind};
    if (whole.rows() >= extents.rows && whole.cols() >= extents.cols) {
      Step corner{.kind = Kind::slice,
                  .operands = {recent},
                  .rows = {whole.rows() - extents.rows, whole.rows()},
                  .cols = {whole.cols() - extents.cols, whole.cols()}};
      work_out(corner, steps_);  // A slice is always within the limits.
      steps_.push_back(std::move(corner));
      step.operands.push_back(steps_.size() - 1);
    } else {
      step.operands.push_back(value_with(extents));
    }
    const Cell norm_bound = std::sqrt(static_cast<Cell>(extents.rows * extents.cols)) *
                            std::max<Cell>(steps_[step.operands[0]].magnitude, 1);
    step.scale = std::exp2(-std::ceil(std::log2(2 * norm_bound)));
    if (kind == Kind::lstsq || kind == Kind::solve_triangular) {
      step.operands.push_back(value_with({extents.rows, one_in(2) ? 1 : 5}));
    }
    return step;
  }

  // These start at once or cut fusion short, so they are kept to a share of the steps.
  Step propose_algorithm() {
    constexpr auto first = static_cast<std::size_t>(Kind::cumsum);
    const auto kind = static_cast<Kind>(first + position_in(kind_names.size() - first));
    if (is_factorisation(kind)) return propose_factorisation(kind);
    Step step{.kind = kind, .operands = {first_operand()}};
    const Index rows = steps_[step.operands[0]].wanted.rows();
    const Index cols = steps_[step.operands[0]].wanted.cols();
    switch (kind) {
      case Kind::reshape: step.extents = some_reshaping(rows, cols); break;
      case Kind::take_cols: {
        const Index count = some_extent();
        step.picks = random_integers(count, 1, Seed{engine_()}, 0, cols - 1);
        break;
      }
      case Kind::filter_rows:
        step.picks = random_integers(rows, 1, Seed{engine_()}, 0, 1);
        step.picks(below(rows), 0) = 1;
        break;
      case Kind::sum_by_group:
        step.extents = {some_extent(), cols};
        step.picks = random_integers(rows, 1, Seed{engine_()}, 0, step.extents.rows - 1);
        break;
      case Kind::softmax:
      case Kind::shuffle:
      case Kind::random_groups:
      case Kind::map_blocks: break;
      case Kind::logic: step.operands.push_back(value_with(broadcastable_to({rows, cols}))); break;
      case Kind::layers: step.picks = random_integers(1, 3, Seed{engine_()}); break;
      case Kind::collect:
        step.rows = some_range(rows);
        step.cols = some_range(cols);
        step.operands.push_back(value_with(
            broadcastable_to({step.rows.end - step.rows.begin, step.cols.end - step.cols.begin})));
        break;
      default: step.axis = static_cast<Axis>(below(3)); break;
    }
    return step;
  }

  Step propose() {
    if (one_in(4)) return propose_algorithm();
    const Kind last = uses_sparse_ ? Kind::to_sparse : Kind::matmul;
    Step step{.kind = static_cast<Kind>(1 + position_in(static_cast<std::size_t>(last))),
              .operands = {first_operand()}};
    if (one_in(8)) step.kind = Kind::matmul;
    const Index rows = steps_[step.operands[0]].wanted.rows();
    const Index cols = steps_[step.operands[0]].wanted.cols();
    const auto add_operand = [&](Extents extents) { step.operands.push_back(value_with(extents)); };
    const auto add_partner = [&] {
      const Extents grown{rows == 1 ? some_extent() : rows, cols == 1 ? some_extent() : cols};
      add_operand(broadcastable_to(grown));
    };
    switch (step.kind) {
      case Kind::add:
      case Kind::subtract:
      case Kind::multiply:
      case Kind::maximum:
      case Kind::less: add_partner(); break;
      case Kind::where:
        add_operand(broadcastable_to({rows, cols}));
        add_operand(broadcastable_to({rows, cols}));
        break;
      case Kind::sum:
      case Kind::mean:
      case Kind::min:
      case Kind::argmax: step.axis = static_cast<Axis>(below(3)); break;
      case Kind::slice:
      case Kind::set:
        step.rows = some_range(rows);
        step.cols = some_range(cols);
        if (step.kind == Kind::slice) break;
        add_operand(
            broadcastable_to({step.rows.end - step.rows.begin, step.cols.end - step.cols.begin}));
        break;
      case Kind::hstack: add_operand({rows, one_in(2) ? cols : some_extent()}); break;
      case Kind::vstack: add_operand({one_in(2) ? rows : some_extent(), cols}); break;
      case Kind::matmul: add_operand({cols, one_in(2) ? 1 : some_extent()}); break;
      case Kind::take_rows: {
        const Index count = some_extent();
        step.picks = random_integers(count, 1, Seed{engine_()}, 0, rows - 1);
        break;
      }
      default: break;
    }
    if (step.operands.size() == 2 && step.kind != Kind::set && step.kind != Kind::matmul &&
        one_in(2)) {
      std::swap(step.operands[0], step.operands[1]);
    }
    return step;
  }

  void choose_lifetimes() {
    for (std::size_t i = 0; i < steps_.size(); ++i) {
      for (const std::size_t operand : steps_[i].operands) steps_[operand].last_use = i;
    }
    for (Step& step : steps_) {
      step.is_result = step.last_use == 0 || one_in(6);
      step.is_evaluated_early = one_in(8);
    }
  }

  std::mt19937_64 engine_;
  bool uses_sparse_;
  std::vector<Step> steps_;
};

}  // namespace

std::vector<Step> generate(Seed seed, std::size_t operations) {
  return Generator(seed).generate(operations);
}

}  // namespace spillway::test::steps
