#include "tests/support/random_program.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>
#include <spillway/spillway.hpp>
#include <sstream>
#include <utility>

#include "tests/support/array_reference.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/environment.hpp"
#include "tests/support/reference.hpp"
#include "tests/support/sparse.hpp"

namespace spillway::test {
namespace {

// clang-format off
enum class Kind : unsigned char {
  input, abs, halve, tanh, sigmoid, add, subtract, multiply, maximum, less, where,
  sum, mean, min, argmax, transpose, slice, set, hstack, vstack, matmul,
  take_rows, to_dense, to_sparse,
  cumsum, cumprod, cummin, cummax, reshape, take_cols, filter_rows, sum_by_group, sort, argsort,
  norm, softmax, collect, qr, svd, lstsq, eigh, cholesky, solve_triangular
};
constexpr std::array kind_names{
  "input", "abs", "halve", "tanh", "sigmoid", "add", "subtract", "multiply", "maximum", "less",
  "where", "sum", "mean", "min", "argmax", "transpose", "slice", "set", "hstack", "vstack", "matmul",
  "take_rows", "to_dense", "to_sparse",
  "cumsum", "cumprod", "cummin", "cummax", "reshape", "take_cols", "filter_rows", "sum_by_group",
  "sort", "argsort", "norm", "softmax", "collect", "qr", "svd", "lstsq", "eigh", "cholesky",
  "solve_triangular"
};
// clang-format on

constexpr Index collected_iterations = 3;

bool is_factorisation(Kind kind) { return kind >= Kind::qr; }

}  // namespace

struct RandomProgram::Step {
  Kind kind = Kind::input;
  std::vector<std::size_t> operands{};
  Axis axis = Axis::whole;
  Range rows = all;
  Range cols = all;
  HostMatrix picks{};  ///< A column of places, mask cells or groups.
  Extents extents{};   ///< Of a reshaped matrix, or of the sums of groups.
  /// A factorisation is of `operand * scale + identity`, whose singular values are within 1/2 of 1.
  Cell scale = 1;
  bool is_sparse_input = false;

  HostMatrix wanted{};
  Cell magnitude = 0;
  /// A first-order bound on any cell's error, in units of epsilon. It is 0 while the cells are
  /// small whole numbers, and only such values reach comparisons, which would amplify an error.
  Cell error = 0;

  std::size_t last_use = 0;
  bool is_result = false;
  bool is_evaluated_early = false;
};

namespace {

using Step = RandomProgram::Step;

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
      if (evaluate(step)) {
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
  static constexpr Cell largest_magnitude = 1 << 12;  // Products of two are exact in `float`.
  static constexpr Cell largest_exact_sum = 1 << 24;
  static constexpr Cell largest_error = 1 << 14;
  static constexpr Index most_cells = 40'000;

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
      evaluate(corner);  // A slice is always within the limits.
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
      case Kind::softmax: break;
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

  // Singular vectors and eigenvectors are not unique, so those factors are multiplied out again.
  static HostMatrix factorised(const Step& step, const HostMatrix& operand, const HostMatrix& b) {
    const HostMatrix a =
        operand * scalar(step.scale) + reference::identity(operand.rows(), operand.cols());
    switch (step.kind) {
      case Kind::qr: {
        const HostMatrix at = reference::transpose(a);
        const HostMatrix leading = reference::slice(at, {0, std::min(a.rows(), a.cols())});
        const HostMatrix qt = reference::solve_lower(
            reference::cholesky(reference::matmul(leading, reference::transpose(leading))),
            leading);
        return reference::hstack({qt, reference::matmul(qt, a)});
      }
      case Kind::lstsq: return reference::lstsq(a, b);
      case Kind::eigh: return reference::mirrored(a);
      case Kind::cholesky: return reference::cholesky(a);
      case Kind::solve_triangular: return reference::solve_lower(a, b);
      default: return a;
    }
  }

  // Fills in the reference result and its error bound. False if the step would check too little.
  bool evaluate(Step& step) const {
    const Step& a = steps_[step.operands.front()];
    const Step& b = steps_[step.operands.back()];
    Cell inherited = 0;
    for (const std::size_t i : step.operands) inherited = std::max(inherited, steps_[i].error);
    const auto rounding = [&](Cell terms, Cell magnitude) {
      return inherited == 0 && magnitude <= largest_exact_sum ? 0 : terms * magnitude;
    };
    const auto yield = [&](HostMatrix wanted, Cell error) {
      step.wanted = std::move(wanted);
      step.magnitude = reference::magnitude(step.wanted);
      step.error = error;
      return step.magnitude <= largest_magnitude && error <= largest_error &&
             std::ssize(step.wanted.cells()) <= most_cells;
    };
    const auto n = static_cast<Cell>(reference::reduced_length(a.wanted, step.axis));
    const auto rows = static_cast<Cell>(a.wanted.rows());
    const auto cols = static_cast<Cell>(a.wanted.cols());
    const Cell sum_error = a.error + b.error + rounding(1, a.magnitude + b.magnitude);
    const Cell product_error = a.error * b.magnitude + b.error * a.magnitude;

    switch (step.kind) {
      case Kind::input: break;
      case Kind::abs: return yield(reference::abs(a.wanted), inherited);
      case Kind::halve: return yield(a.wanted * scalar(0.5), inherited + a.magnitude);
      case Kind::tanh: return yield(reference::tanh(a.wanted), inherited + function_ulps);
      case Kind::sigmoid: return yield(reference::sigmoid(a.wanted), inherited + function_ulps);
      case Kind::add: return yield(a.wanted + b.wanted, sum_error);
      case Kind::subtract: return yield(a.wanted - b.wanted, sum_error);
      case Kind::multiply:
        return yield(a.wanted * b.wanted, product_error + rounding(1, a.magnitude * b.magnitude));
      case Kind::maximum:
        return yield(
            reference::zip(a.wanted, b.wanted, [](Cell x, Cell y) { return std::max(x, y); }),
            inherited);
      case Kind::less:
        return inherited == 0 && yield(reference::zip(a.wanted, b.wanted, std::less<>()), 0);
      case Kind::where:
        return a.error == 0 &&
               yield(reference::where(a.wanted, steps_[step.operands[1]].wanted, b.wanted),
                     inherited);
      case Kind::sum:
        return yield(reference::sum(a.wanted, step.axis),
                     n * inherited + rounding(n, n * a.magnitude));
      case Kind::mean:
        return yield(reference::mean(a.wanted, step.axis), inherited + n * a.magnitude);
      case Kind::min: return yield(reference::min(a.wanted, step.axis), inherited);
      case Kind::argmax: return inherited == 0 && yield(reference::argmax(a.wanted, step.axis), 0);
      case Kind::transpose: return yield(reference::transpose(a.wanted), inherited);
      case Kind::slice: return yield(reference::slice(a.wanted, step.rows, step.cols), inherited);
      case Kind::set: {
        HostMatrix changed = a.wanted;
        reference::set(changed, step.rows, step.cols, b.wanted);
        return yield(std::move(changed), inherited);
      }
      case Kind::hstack: return yield(reference::hstack({a.wanted, b.wanted}), inherited);
      case Kind::vstack: return yield(reference::vstack({a.wanted, b.wanted}), inherited);
      case Kind::matmul: {
        const auto k = static_cast<Cell>(a.wanted.cols());
        return yield(reference::matmul(a.wanted, b.wanted),
                     k * product_error + rounding(k, k * a.magnitude * b.magnitude));
      }
      case Kind::take_rows: return yield(rows_of(a.wanted, step.picks), inherited);
      case Kind::to_dense:
      case Kind::to_sparse: return yield(a.wanted, inherited);
      case Kind::cumsum:
        return yield(reference::scan(a.wanted, step.axis, std::plus<>()),
                     n * inherited + rounding(n, n * a.magnitude));
      case Kind::cumprod: {  // of the signs, so that no partial product overflows
        const HostMatrix signs =
            reference::map(a.wanted, [](Cell x) -> Cell { return x == 0 ? 0 : x / std::abs(x); });
        return inherited == 0 && yield(reference::scan(signs, step.axis, std::multiplies<>()), 0);
      }
      case Kind::cummin:
        return yield(reference::scan(a.wanted, step.axis, reference::lower_of), inherited);
      case Kind::cummax:
        return yield(reference::scan(a.wanted, step.axis, reference::higher_of), inherited);
      case Kind::reshape:
        return yield(reference::reshape(a.wanted, step.extents.rows, step.extents.cols), inherited);
      case Kind::take_cols: return yield(reference::take_cols(a.wanted, step.picks), inherited);
      case Kind::filter_rows: return yield(reference::filter_rows(a.wanted, step.picks), inherited);
      case Kind::sum_by_group:
        return yield(reference::sum_by_group(a.wanted, step.picks, step.extents.rows),
                     rows * inherited + rounding(rows, rows * a.magnitude));
      case Kind::sort: return yield(reference::sort(a.wanted, step.axis), inherited);
      case Kind::argsort:
        return inherited == 0 && yield(reference::argsort(a.wanted, step.axis), 0);
      case Kind::norm:
        return yield(reference::norm(a.wanted, step.axis),
                     std::sqrt(n) * (inherited + (n + function_ulps) * a.magnitude));
      case Kind::softmax:
        return yield(reference::softmax(a.wanted),
                     2 * (inherited + 2 * a.magnitude + function_ulps) + cols);
      case Kind::collect: {
        constexpr Cell terms = collected_iterations + 1;
        HostMatrix changed = a.wanted;
        reference::set(changed, step.rows, step.cols, b.wanted);
        return yield(changed + a.wanted * scalar(collected_iterations),
                     terms * inherited + rounding(terms, terms * (a.magnitude + b.magnitude)));
      }
      case Kind::qr:
      case Kind::svd:
      case Kind::lstsq:
      case Kind::eigh:
      case Kind::cholesky:
      case Kind::solve_triangular: {
        // In 2-norms. A condition number of at most 3 amplifies a perturbation by less than 16.
        const Cell relative =
            16 * (std::sqrt(rows * cols) * step.scale * a.error + 1) + 8 * (rows + cols);
        const Cell error = step.operands.size() == 1
                               ? relative
                               : std::sqrt(rows) * (relative * b.magnitude + 2 * b.error);
        return yield(factorised(step, a.wanted, b.wanted), error);
      }
    }
    return false;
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

template <Real T>
Matrix<T> collect(Runtime& runtime, const Step& step, const std::vector<Matrix<T>>& in) {
  Collector<T> collector(in[0]);
  runtime.parfor(0, collected_iterations, [&](Index i) {
    collector.add(in[0]);
    if (i == 1) collector.set(step.rows, step.cols, in[1]);
  });
  return collector.result();
}

template <Real T>
Matrix<T> apply(Runtime& runtime, const Step& step, const std::vector<Matrix<T>>& in) {
  const auto picks = [&] { return upload<Index>(runtime, step.picks); };
  const auto conditioned = [&] {
    return in[0] * static_cast<T>(step.scale) +
           upload<T>(runtime, reference::identity(in[0].rows(), in[0].cols()));
  };
  switch (step.kind) {
    case Kind::input: break;
    case Kind::abs: return abs(in[0]);
    case Kind::halve: return in[0] * 0.5;
    case Kind::tanh: return tanh(in[0]);
    case Kind::sigmoid: return sigmoid(in[0]);
    case Kind::add: return in[0] + in[1];
    case Kind::subtract: return in[0] - in[1];
    case Kind::multiply: return in[0] * in[1];
    case Kind::maximum: return maximum(in[0], in[1]);
    case Kind::less: return in[0] < in[1];
    case Kind::where: return where(in[0], in[1], in[2]);
    case Kind::sum: return sum(in[0], step.axis);
    case Kind::mean: return mean(in[0], step.axis);
    case Kind::min: return min(in[0], step.axis);
    case Kind::argmax: return argmax(in[0], step.axis).template cast<T>();
    case Kind::transpose: return in[0].t();
    case Kind::slice: return in[0].slice(step.rows, step.cols);
    case Kind::set: {
      Matrix<T> changed = in[0];
      changed.set(step.rows, step.cols, in[1]);
      return changed;
    }
    case Kind::hstack: return hstack(in);
    case Kind::vstack: return vstack(in);
    case Kind::matmul: return matmul(in[0], in[1]);
    case Kind::take_rows: return take_rows(in[0], picks());
    case Kind::to_dense: return in[0].to_dense();
    case Kind::to_sparse: return in[0].to_sparse();
    case Kind::cumsum: return cumsum(in[0], step.axis);
    case Kind::cumprod: return cumprod(sign(in[0]), step.axis);
    case Kind::cummin: return cummin(in[0], step.axis);
    case Kind::cummax: return cummax(in[0], step.axis);
    case Kind::reshape: return reshape(in[0], step.extents.rows, step.extents.cols);
    case Kind::take_cols: return take_cols(in[0], picks());
    case Kind::filter_rows: return filter_rows(in[0], picks());
    case Kind::sum_by_group: return sum_by_group(in[0], picks(), step.extents.rows);
    case Kind::sort: return sort(in[0], step.axis);
    case Kind::argsort: return argsort(in[0], step.axis).template cast<T>();
    case Kind::norm: return norm(in[0], step.axis);
    case Kind::softmax: return softmax(in[0]);
    case Kind::collect: return collect(runtime, step, in);
    case Kind::qr: {
      const auto [q, r] = qr(conditioned());
      return hstack({q.t(), r});
    }
    case Kind::svd: {
      const auto [u, s, vt] = svd(conditioned());
      return matmul(u * s.t(), vt);
    }
    case Kind::lstsq: return lstsq(conditioned(), in[1]);
    case Kind::eigh: {
      const auto [values, vectors] = eigh(conditioned());
      return matmul(vectors * values.t(), vectors.t());
    }
    case Kind::cholesky: return cholesky(conditioned());
    case Kind::solve_triangular: return solve_triangular(conditioned(), in[1], Triangle::lower);
  }
  return (step.is_sparse_input ? upload_sparse<T> : upload<T>)(runtime, step.wanted);
}

template <Real T>
std::vector<HostMatrix> interpret(Runtime& runtime, const std::vector<Step>& steps) {
  std::vector<Matrix<T>> values(steps.size());
  for (std::size_t i = 0; i < steps.size(); ++i) {
    std::vector<Matrix<T>> operands;
    operands.reserve(steps[i].operands.size());
    for (const std::size_t operand : steps[i].operands) operands.push_back(values[operand]);
    values[i] = apply(runtime, steps[i], operands);

    // What the program still holds decides what is fused away and whose buffers are reused.
    operands.clear();
    for (const std::size_t operand : steps[i].operands) {
      if (steps[operand].last_use == i && !steps[operand].is_result) values[operand] = {};
    }
    if (steps[i].is_evaluated_early) values[i].eval();
  }
  std::vector<HostMatrix> results;
  for (std::size_t i = 0; i < steps.size(); ++i) {
    if (steps[i].is_result) results.push_back(download(values[i]));
  }
  return results;
}

bool uses_double(Seed seed) { return seed.value % 2 == 0; }

}  // namespace

RandomProgram::RandomProgram(Seed seed, std::size_t operations)
    : seed_(seed), steps_(Generator(seed).generate(operations)) {}

RandomProgram::~RandomProgram() = default;

std::vector<HostMatrix> RandomProgram::run(Runtime& runtime) const {
  return uses_double(seed_) ? interpret<double>(runtime, steps_)
                            : interpret<float>(runtime, steps_);
}

testing::AssertionResult RandomProgram::check(const std::vector<HostMatrix>& results) const {
  const Cell unit = uses_double(seed_) ? epsilon<double> : epsilon<float>;
  std::size_t next = 0;
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    if (!step.is_result) continue;
    testing::AssertionResult outcome =
        matches(results.at(next++), step.wanted, {.absolute = step.error * unit});
    if (!outcome) return outcome << "\nin v" << i << " of " << listing();
  }
  return testing::AssertionSuccess();
}

bool RandomProgram::factorises() const {
  return std::ranges::any_of(steps_, [](const Step& step) { return step.kind >= Kind::qr; });
}

std::string RandomProgram::listing() const {
  constexpr std::array axis_names{"", " per_row", " per_col"};
  std::ostringstream text;
  text << "program " << seed_.value << (uses_double(seed_) ? " (double)" : " (float)");
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    const Step& step = steps_[i];
    text << "\n  v" << i << " = " << kind_names.at(static_cast<std::size_t>(step.kind));
    for (const std::size_t operand : step.operands) text << " v" << operand;
    text << axis_names.at(static_cast<std::size_t>(step.axis));
    if (step.kind == Kind::slice || step.kind == Kind::set || step.kind == Kind::collect) {
      text << " {" << step.rows.begin << ", " << step.rows.end << "} {" << step.cols.begin << ", "
           << step.cols.end << '}';
    }
    text << "  [" << step.wanted.rows() << " x " << step.wanted.cols()
         << (step.is_sparse_input ? ", sparse" : "") << (step.is_evaluated_early ? ", eval" : "")
         << (step.is_result ? ", result]" : "]");
  }
  return text.str();
}

std::uint64_t seed_count(std::uint64_t usual) {
  const std::optional<std::string> count = variable("SPILLWAY_TEST_SEEDS");
  return count ? std::stoull(*count) : usual;
}

}  // namespace spillway::test
