// Lloyd's steps. Each is the `argmin` of a product, a sum by group and one read. The centres are
// kept in the user's coordinates, so they are all the state that a step needs.
#include <algorithm>
#include <cmath>
#include <set>
#include <spillway/algorithms.hpp>
#include <spillway/spillway.hpp>
#include <utility>
#include <vector>

#include "algorithms/arguments.hpp"
#include "algorithms/cloud.hpp"
#include "algorithms/frame.hpp"
#include "algorithms/monitor.hpp"
#include "algorithms/seeding.hpp"
#include "algorithms/small.hpp"

namespace spillway {
namespace algorithms {
namespace {

/// Some labels, and where they would move the centres.
template <Real T>
struct Move {
  Matrix<Index> labels;
  Matrix<double> sizes;
  Matrix<T> means;
  double gain = 0;     ///< By how much that would lower the inertia.
  double inertia = 0;  ///< After it. This has the rounding errors of the whole scatter.
  bool has_empty = false;
};

template <Real T>
class Lloyd {
 public:
  Lloyd(const Matrix<T>& points, double start_magnitude)
      : frame_(Frame<T>::of("kmeans", "the points", points, start_magnitude)),
        cloud_(frame_.into(points)) {
    check_squares("kmeans", points, frame_.scale);
  }

  [[nodiscard]] Matrix<T> seeds(Index k, std::uint64_t seed) const {
    return frame_.out_of(choose_seeds(cloud_, k, seed));
  }

  [[nodiscard]] Kmeans<T> run(Matrix<T> centres, const KmeansOptions<T>& options,
                              Monitor& monitor) {
    // Rounding can send a few points to and fro for ever.
    std::set<std::pair<double, double>> seen;
    while (true) {
      // If the squares still lived as the labels are made, the distances would be kept for them.
      const Matrix<Index> labels = assign(centres).labels;
      Move<T> move = move_for(labels, centres);
      const bool is_refilled = move.has_empty && options.refill_empty;
      if (is_refilled) move = move_for(refill(move, centres), centres);
      const bool was_blurred = !by_differences_ && cloud_.is_blurred(move.inertia) &&
                               Cloud<T>::are_crowded(frame_.into(centres));
      by_differences_ = by_differences_ || was_blurred;
      if (was_blurred) continue;

      const double share = move.gain == 0 ? 0 : move.gain / (inertia_after(move) + move.gain);
      monitor.count(1);
      monitor.report(share);
      const bool is_settled = share <= (is_refilled ? 0 : options.tolerance);
      if (is_settled || !seen.emplace(move.gain, move.inertia).second) {
        // A point that has filled an empty cluster is not near that cluster's old centre.
        return result(is_refilled ? move.means : centres, move.labels);
      }
      centres = move.means;
      if (options.after_step && !options.after_step(centres, move.labels)) {
        return result(centres, move.labels);
      }
      monitor.check_limit();
    }
  }

 private:
  [[nodiscard]] Runtime runtime() const { return runtime_of(cloud_.points()); }

  [[nodiscard]] Assignment<T> assign(const Matrix<T>& centres) const {
    return cloud_.assign(frame_.into(centres), by_differences_);
  }

  [[nodiscard]] Matrix<double> sizes_of(const Matrix<Index>& labels, Index k) const {
    return sum_by_group(runtime().template full<double>(labels.rows(), 1, 1), labels, k);
  }

  [[nodiscard]] Move<T> move_for(const Matrix<Index>& labels, const Matrix<T>& centres) const {
    Move<T> move{labels.eval(), sizes_of(labels, centres.rows()), {}};
    const Matrix<T> sums = sum_by_group(cloud_.points(), labels, centres.rows()).to_dense();
    move.means = where(move.sizes, frame_.out_of(sums / move.sizes.template cast<T>()), centres);
    const auto weighted_squares = [&](const Matrix<T>& rows) {
      return sum(move.sizes * pow(rows.template cast<double>(), 2));
    };
    const Matrix<double> figures =
        hstack({weighted_squares(scaled(move.means - centres, frame_.scale)),
                weighted_squares(frame_.into(move.means)), min(move.sizes)});
    eval(move.means, figures);
    const Small read(figures);
    move.gain = read(0, 0);
    move.inertia = cloud_.scatter() - read(0, 1);
    move.has_empty = read(0, 2) == 0;
    return move;
  }

  /// The labels, with the farthest points moved to the empty clusters.
  [[nodiscard]] Matrix<Index> refill(const Move<T>& move, const Matrix<T>& centres) const {
    // Each cluster that has points holds at most one of these back.
    const Matrix<T> squares = assign(centres).squares;
    const Matrix<Index> farthest = largest(squares.eval(), centres.rows(), per_col).positions;
    const std::vector<Index> owners = take_rows(move.labels, farthest).to_vector();
    std::vector<double> sizes = move.sizes.to_vector();
    std::vector<double> changes(owners.size());
    std::size_t next = 0;
    for (Index cluster = 0; cluster < centres.rows(); ++cluster) {
      if (sizes[cluster] > 0) continue;
      while (sizes[owners[next]] < 2) ++next;
      --sizes[owners[next]];
      changes[next] = static_cast<double>(cluster - owners[next]);
      ++next;
    }
    const Matrix<double> steps = from_coo(
        move.labels.rows(), 1, farthest, runtime().template zeros<Index>(farthest.rows(), 1),
        runtime().template from_host<double>(farthest.rows(), 1, changes));
    return move.labels + steps.to_dense().cast<Index>();
  }

  [[nodiscard]] double inertia_after(const Move<T>& move) const {
    const bool has_cancelled = by_differences_ || cloud_.is_blurred(move.inertia);
    return has_cancelled ? inertia_of(move.means, move.labels) : move.inertia;
  }

  /// In the frame.
  [[nodiscard]] double inertia_of(const Matrix<T>& centres, const Matrix<Index>& labels) const {
    const Matrix<T>& points = cloud_.points();
    const Matrix<T> moved = frame_.into(centres).eval();
    const Index k = centres.rows();
    if (!points.is_sparse()) {
      // Unlike `take_rows`, this product is made a block at a time.
      const Matrix<T> gaps =
          points -
          matmul((labels == runtime().template arange<Index>(k).t()).template cast<T>(), moved);
      return sum(pow(gaps.template cast<double>(), 2)).item();
    }
    const Matrix<double> own = moved.template cast<double>();
    const Matrix<double> sums = sum_by_group(points.template cast<double>(), labels, k).to_dense();
    const double inertia =
        cloud_.scatter() + sum(own * (sizes_of(labels, k) * own - 2 * sums)).item();
    if (inertia >= 1e-6 * cloud_.scatter()) return inertia;
    // That has cancelled. Centres so near to their points mostly have the same few columns.
    const Matrix<T> gaps = points - take_rows(moved.to_sparse(), labels);
    return sum(pow(gaps.template cast<double>(), 2)).item();
  }

  [[nodiscard]] Kmeans<T> result(const Matrix<T>& centres, const Matrix<Index>& labels) const {
    return {centres, labels, inertia_of(centres, labels) / frame_.scale / frame_.scale};
  }

  Frame<T> frame_;
  Cloud<T> cloud_;
  bool by_differences_ = false;
};

}  // namespace
}  // namespace algorithms

template <class T>
Kmeans<T> kmeans(const Matrix<T>& points, Index k, const KmeansOptions<T>& options) {
  using namespace algorithms;  // NOLINT(google-build-using-namespace): this is their entry point
  std::ignore = runtime_of(points, "kmeans");
  check_k("kmeans", k, 1, points.rows(), "points");
  Monitor monitor("kmeans", options.tolerance, options.max_iterations, options.progress);
  if (options.start) check_shape("kmeans", "the start", *options.start, k, points.cols());
  Lloyd<T> lloyd(points, options.start ? largest_cell("kmeans", "the start", *options.start) : 0);
  const Matrix<T> start = options.start ? options.start->to_dense() : lloyd.seeds(k, options.seed);
  return lloyd.run(start.eval(), options, monitor);
}

template Kmeans<float> kmeans(const Matrix<float>&, Index, const KmeansOptions<float>&);
template Kmeans<double> kmeans(const Matrix<double>&, Index, const KmeansOptions<double>&);

}  // namespace spillway
