// Block Lanczos, with two additions. Where products are cheap beside its other work, it goes on
// with a polynomial of the matrix, so that most steps need no orthogonalising and no read. And a
// block finds at most as many copies of a value as it has columns, so one that has found that many
// is tried again, wider.
#include "algorithms/eigenpairs.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <spillway/spillway.hpp>

#include "algorithms/arguments.hpp"
#include "algorithms/chebyshev.hpp"
#include "algorithms/frame.hpp"
#include "algorithms/lanczos.hpp"

namespace spillway::algorithms {
namespace {

/// It takes about twice the products of plain Lanczos, but under half the steps.
constexpr Index first_degree = 5;

/// The columns of a block, of the basis, and of what a restart keeps.
struct Sizes {
  Index width, capacity, kept;
  bool is_basis_cheap, is_basis_dear;  ///< Beside a product.
};

/// A dense matrix takes about as long to read as to multiply by 16 or 32 columns. A sparse one
/// gathers a row of the block for each entry, which costs no more than one cell up to 32 bytes.
Index first_width(const Work& work, Index k) {
  if (work.is_dense) return k <= 24 ? 16 : 32;
  return k <= 32 ? std::min<Index>(k, 4) : k <= 128 ? 8 : 16;
}

Sizes sizes_for(const Work& work, Index side, Index k, Index width) {
  const auto whole_blocks = [&](Index columns) { return (columns + width - 1) / width * width; };
  const Index size = whole_blocks(2 * k + std::max<Index>((work.is_dense ? 8 : 16) * width, 32));
  const double cells = static_cast<double>(side) * static_cast<double>(size);
  return {width, size + width, whole_blocks(k + (size - k) / 3), work.cells >= 2 * cells,
          work.cells > 0 && 3 * work.cells <= cells};
}

/// Approximate eigenpairs, the highest first.
struct Estimates {
  std::vector<double> values, residuals;
};

/// What residuals must fall to.
class Goals {
 public:
  Goals(double tolerance, double unit_roundoff, double outer_norm)
      : tolerance_(tolerance), unit_roundoff_(unit_roundoff), outer_norm_(outer_norm) {}

  void note_value(double value) { norm_ = std::max(norm_, std::abs(value)); }

  /// The size of a product's rounding errors.
  [[nodiscard]] double noise() const {
    return 8 * unit_roundoff_ * std::sqrt(std::max(outer_norm_, norm_)) * std::sqrt(norm_);
  }
  [[nodiscard]] double of(double value, double noises = 1) const {
    return std::max(tolerance_ * std::abs(value), noises * noise());
  }
  /// Above this, a difference between two triangles is more than an inexact operator's.
  [[nodiscard]] double asymmetry() const { return of(100 * norm_, 1 / std::sqrt(unit_roundoff_)); }

  /// The worst of the first k residuals, over its goal.
  [[nodiscard]] double excess(const Estimates& found, Index k, double noises = 1) const {
    double worst = 0;
    for (Index i = 0; i < k; ++i) {
      if (found.residuals[i] == 0) continue;
      worst = std::max(worst, found.residuals[i] / of(found.values[i], noises));
    }
    return worst;
  }

  /// An excess as a relative residual, for the user.
  [[nodiscard]] double residual(double excess) const {
    return excess * std::max(tolerance_, unit_roundoff_);
  }

  /// Whether `count` values have converged to the same, and one more copy would push a lower value
  /// out of the first k.
  [[nodiscard]] bool may_hide_copies(const Estimates& found, Index k, Index count,
                                     double noises) const {
    const std::vector<double>& values = found.values;
    for (Index last = 0; last < k && found.residuals[last] <= 2 * of(values[last], noises);
         ++last) {
      const double goal = of(values[last], 4);
      if (last + 1 >= count && values[last + 1 - count] - values[last] <= 2 * goal &&
          values[last] - values[k - 1] > 8 * goal) {
        return true;
      }
    }
    return false;
  }

 private:
  double tolerance_, unit_roundoff_, outer_norm_;
  double norm_ = 0;  ///< The largest magnitude of a value so far.
};

template <Real T>
class Eigensolver {
 public:
  Eigensolver(const Eigenproblem<T>& problem, Index k, Monitor& monitor)
      : problem_(&problem),
        k_(k),
        monitor_(&monitor),
        goals_(monitor.tolerance(), epsilon<T>, problem.outer_norm),
        seed_(problem.seed * 1'000'003) {}

  Eigenpairs<T> solve() {
    constexpr Index small_dense_side = 512;
    const Index side = problem_->side;
    for (Index width = first_width(problem_->work, k_);; width = std::min(4 * width, k_)) {
      sizes_ = sizes_for(problem_->work, side, k_, width);
      if (side <= 2 * sizes_.capacity || (problem_->work.is_dense && side <= small_dense_side)) {
        return solve_whole();
      }
      filter_ = {};
      Verdict verdict = iterate(random(side, width));
      // What has been found is not lost, if each column has a share of all of it.
      while (verdict == Verdict::new_filter) verdict = iterate(matmul(vectors_, random(k_, width)));
      if (verdict == Verdict::converged) {
        return {{found_.values.begin(), found_.values.begin() + k_}, vectors_};
      }
    }
  }

 private:
  enum class Verdict { go_on, converged, new_filter, too_narrow };

  [[nodiscard]] Matrix<T> random(Index rows, Index cols) {
    seed_ += std::uint64_t{1} << 32U;  // A basis draws with those in between.
    return problem_->runtime->template random_uniform<T>(rows, cols, seed_) - 0.5;
  }

  /// For a matrix that is hardly larger than a basis would be.
  Eigenpairs<T> solve_whole() {
    const Index side = problem_->side;
    const Index width = problem_->work.is_dense ? side : std::max(k_, sizes_.width);
    const Matrix<Index> numbers = problem_->runtime->template arange<Index>(side);
    std::vector<Matrix<T>> parts;
    for (Index first = 0; first < side; first += width) {
      const Matrix<Index> some = numbers.slice({first, std::min(first + width, side)});
      parts.push_back(problem_->apply((numbers == some.t()).template cast<T>().eval()).eval());
    }
    monitor_->count(std::ssize(parts));
    const Matrix<T> whole = hstack(parts).eval();
    std::ignore = largest_cell(monitor_->operation(), "the matrix", whole);
    const Eigh<T> pairs = eigh((whole / 2 + whole.t() / 2) * -problem_->sign);
    const Small negated(vstack({pairs.values, max(abs(whole - whole.t()))}));
    goals_.note_value(negated(0, 0));
    goals_.note_value(negated(side - 1, 0));
    check_symmetry(negated(side, 0));
    monitor_->report(0);
    Eigenpairs<T> highest{{}, pairs.vectors.slice(all, {0, k_}).eval()};
    for (Index i = 0; i < k_; ++i) highest.values.push_back(-negated(i, 0));
    return highest;
  }

  void check_symmetry(double asymmetry) const {
    if (!problem_->is_in_doubt || asymmetry <= goals_.asymmetry()) return;
    throw NumericError{fmt::format(
        "{}: {}: u' A v and v' A u differ by {:.3g} for unit vectors", monitor_->operation(),
        monitor_->operation() == "eigsh" ? "the matrix is not symmetric"
                                         : "the product A of the two operators is not symmetric",
        asymmetry)};
  }

  /// Runs Lanczos with the present filter.
  Verdict iterate(const Matrix<T>& start) {
    const bool is_plain = filter_.degree == 1;
    const Operator<T> filtered = [this](const Matrix<T>& x) {
      return filter_.times(problem_->apply, problem_->sign, x);
    };
    Lanczos<T> lanczos(monitor_->operation(), is_plain ? problem_->apply : filtered,
                       is_plain ? problem_->sign : 1, start, sizes_.capacity, seed_);
    struct {
      double excess, products;
    } first{};  // At the first restart.
    bool is_probing = is_plain && may_filter_ && sizes_.is_basis_dear;
    for (Index restarts = 0;;) {
      // A few blocks beyond k show where the spectrum lies.
      advance(lanczos, is_probing ? k_ + 6 * sizes_.width : 0);
      const Ritz ritz = lanczos.ritz();
      // Each restart adds its rounding errors, which the estimates do not show.
      const double noises = 32 * std::sqrt(static_cast<double>(restarts + 1));
      const Verdict verdict =
          is_plain ? judge_plain(lanczos, ritz, noises) : judge_filtered(lanczos, ritz, noises);
      if (goals_.may_hide_copies(found_, k_, sizes_.width, noises)) return Verdict::too_narrow;
      if (verdict != Verdict::go_on) return verdict;
      monitor_->check_limit();
      if (std::exchange(is_probing, false) && choose_first_filter()) {
        vectors_ = lanczos.vectors(ritz, k_);
        return Verdict::new_filter;
      }
      if (!lanczos.is_full()) continue;

      const double excess = goals_.excess(found_, k_);
      const auto products = static_cast<double>(monitor_->iterations());
      if (restarts == 0) first = {excess, products};
      const double gain = std::max(std::log(first.excess / excess), 0.5);
      // A sharp filter is slow at first, so it gets longer to show its rate.
      if (restarts >= (filter_.degree <= first_degree ? 1 : 6) &&
          sharpen_filter((products - first.products) * std::log(excess) / gain)) {
        if (is_plain) vectors_ = lanczos.vectors(ritz, k_);
        return Verdict::new_filter;
      }
      lanczos.restart(ritz, sizes_.kept);
      ++restarts;
    }
  }

  /// Takes steps until they have cost several times what a look at the Ritz values does, or to a
  /// given size.
  void advance(Lanczos<T>& lanczos, Index size) {
    constexpr double launch_cost = 0x1p23;  // In cells that a GPU reads meanwhile.
    const auto side = static_cast<double>(problem_->side);
    const auto capacity = static_cast<double>(sizes_.capacity);
    const double product_cost = std::max(problem_->work.cells, 32 * side) + launch_cost;
    const double step_cost =
        static_cast<double>(filter_.degree) * product_cost + 2 * side * capacity + 6 * launch_cost;
    const double look_cost = launch_cost * capacity + capacity * capacity * capacity;
    // The first filter needs dozens of steps, so a few too many cost less than frequent looks.
    const double worth = filter_.degree == first_degree
                             ? std::clamp(5 * step_cost, look_cost, 3 * look_cost)
                             : look_cost;
    double spent = 0;
    do {
      lanczos.step();
      monitor_->count(filter_.degree);
      spent += step_cost;
      const bool is_due = size > 0 ? lanczos.size() >= size : spent >= worth;
      if (lanczos.size() > k_ && (is_due || monitor_->iterations_left() <= 0)) return;
    } while (!lanczos.is_full());
  }

  Verdict judge_plain(const Lanczos<T>& lanczos, const Ritz& ritz, double noises) {
    found_ = {ritz.values, ritz.residuals};
    goals_.note_value(ritz.values.front());
    goals_.note_value(ritz.values.back());
    lowest_ = std::min(lowest_, ritz.values.back() - ritz.residuals.back() / 2);
    check_symmetry(lanczos.asymmetry());
    const double excess = goals_.excess(found_, k_);
    monitor_->report(goals_.residual(excess));
    if (excess > 1) return Verdict::go_on;
    vectors_ = lanczos.vectors(ritz, k_);
    if (!problem_->is_in_doubt) return Verdict::converged;
    measure();
    if (goals_.excess(found_, k_, noises) <= 2) return Verdict::converged;
    monitor_->note(goals_.residual(goals_.excess(found_, k_)));
    monitor_->fail("the products are too inexact, or too far from symmetric, for the tolerance");
  }

  Verdict judge_filtered(const Lanczos<T>& lanczos, const Ritz& ritz, double noises) {
    const double largest = std::max(ritz.values.front(), -ritz.values.back());
    const double worst = *std::max_element(ritz.residuals.begin(), ritz.residuals.begin() + k_);
    const bool can_improve = worst > epsilon<T> * largest;
    if (const double least = least_excess(ritz); least > 1 && can_improve && !lanczos.is_full()) {
      monitor_->report(goals_.residual(least));
      return Verdict::go_on;
    }
    vectors_ = lanczos.vectors(ritz, k_);
    measure();
    const double excess = goals_.excess(found_, k_);
    monitor_->report(goals_.residual(excess));
    if (excess <= 1) return Verdict::converged;
    if (can_improve) return Verdict::go_on;
    // The polynomial's vectors are as good as they will get.
    if (goals_.excess(found_, k_, noises) <= 2) return Verdict::converged;
    filter_ = {};
    may_filter_ = false;
    return Verdict::new_filter;
  }

  /// About the least that `measure` could find, since the filter is less steep at lower values.
  [[nodiscard]] double least_excess(const Ritz& ritz) const {
    double worst = 0;
    for (Index i = 0; i < k_ && ritz.values[i] > 1; ++i) {
      const auto [value, slope] = filter_.place_and_slope(ritz.values[i]);
      worst = std::max(worst, ritz.residuals[i] / slope / goals_.of(value));
    }
    return worst;
  }

  /// Finds the values of the vectors and their residuals, from a product with the matrix itself.
  void measure() {
    const Matrix<T> images = problem_->apply(vectors_).eval();
    monitor_->count(1);
    const Eigh<T> pairs = eigh(matmul(vectors_.t(), images) * -problem_->sign);
    vectors_ = matmul(vectors_, pairs.vectors).eval();
    const Matrix<T> residuals =
        matmul(images, pairs.vectors) + vectors_ * (pairs.values.t() * problem_->sign);
    const Small both(vstack({pairs.values.t(), norm(residuals, per_col)}));
    found_ = {};
    for (Index i = 0; i < k_; ++i) {
      found_.values.push_back(-both(0, i));
      found_.residuals.push_back(both(1, i));
      goals_.note_value(both(0, i));
    }
  }

  /// No Ritz value is above the eigenvalue of its rank, so this never lowers a value that is
  /// wanted.
  [[nodiscard]] Chebyshev filter_within(Index most_degree) const {
    // Rounding errors in the highest values must not drown the lowest that are wanted.
    const double most_value = std::clamp(monitor_->tolerance() / epsilon<T>, 64.0, 1e6);
    return Chebyshev::lifting(lowest_, found_.values[k_ - 1],
                              found_.values[0] + found_.residuals[0] / 2, most_degree, most_value);
  }

  bool choose_first_filter() {
    const Chebyshev first = filter_within(first_degree);
    if (first.degree < first_degree) return false;
    filter_ = first;
    return true;
  }

  /// Whether there is a filter so much stronger that it repays a new start. `products_left` is what
  /// the present rate would need, and should still fill the basis a few times.
  bool sharpen_filter(double products_left) {
    if (!may_filter_ || problem_->work.is_dense) return false;
    const auto blocks = static_cast<double>(sizes_.capacity) / static_cast<double>(sizes_.width);
    const auto most_degree = static_cast<Index>(std::min(95.0, products_left / (1.5 * blocks)));
    const Chebyshev sharper = filter_within(std::min(monitor_->iterations() / 2, most_degree));
    if (sharper.degree < 3 * filter_.degree + (sizes_.is_basis_cheap ? 16 : 2)) return false;
    filter_ = sharper;
    return true;
  }

  const Eigenproblem<T>* problem_;
  Index k_;
  Monitor* monitor_;
  Goals goals_;
  std::uint64_t seed_;
  Sizes sizes_{};
  Chebyshev filter_;
  bool may_filter_ = true;
  double lowest_ = std::numeric_limits<double>::infinity();  ///< About the lowest eigenvalue.
  Estimates found_;
  Matrix<T> vectors_;
};

}  // namespace

template <Real T>
Eigenpairs<T> highest_eigenpairs(const Eigenproblem<T>& problem, Index k, Monitor& monitor) {
  return Eigensolver<T>(problem, k, monitor).solve();
}

template Eigenpairs<float> highest_eigenpairs(const Eigenproblem<float>&, Index, Monitor&);
template Eigenpairs<double> highest_eigenpairs(const Eigenproblem<double>&, Index, Monitor&);

}  // namespace spillway::algorithms
