// A product ranks the points for each query, as |p|^2 - 2 q.p, and a few more than k are then
// measured by their differences. The product also bounds the distances of all the others. Queries
// for which rounding leaves that bound too low are searched again: in `double`, for more
// candidates, and in two halves that each have an origin of their own.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <spillway/algorithms.hpp>
#include <spillway/spillway.hpp>
#include <vector>

#include "algorithms/arguments.hpp"
#include "algorithms/frame.hpp"

namespace spillway {
namespace algorithms {
namespace {

/// Each has a row for each query.
struct Found {
  Matrix<double> squares;
  Matrix<Index> positions;
  Matrix<Index> in_doubt;  ///< 1 where a nearer point may have been missed.
};

template <Real T>
Matrix<double> squared_lengths(const Matrix<T>& rows) {
  const Matrix<double> cells = rows.template cast<double>();
  return sum(cells * cells, per_row);
}

/// The cell of each row of `matrix` at each of that row's `columns`.
Matrix<Index> pick(const Matrix<Index>& matrix, const Matrix<Index>& columns) {
  const Index rows = matrix.rows();
  const Matrix<Index> places =
      runtime_of(matrix).template arange<Index>(rows) * matrix.cols() + columns;
  return reshape(take_rows(reshape(matrix, rows * matrix.cols(), 1),
                           reshape(places, rows * columns.cols(), 1)),
                 rows, columns.cols());
}

/// One pass over some queries. Cells are `T`, and are ranked as `Rough`.
template <Real T, Real Rough>
class Search {
 public:
  Search(const Matrix<T>& points, const std::optional<Matrix<T>>& origin, Index k, Index candidates)
      : points_(points),
        origin_(origin),
        k_(k),
        candidates_(std::min(candidates, points.rows())),
        // Rounding errors of a sum grow as the root of its length, but for a negligible chance.
        error_((8 + 2 * std::sqrt(static_cast<double>(points.cols()))) * epsilon<Rough>),
        rough_(roughened(points)),
        bases_(((1 - error_) * squared_lengths(rough_)).template cast<Rough>().eval()) {}

  [[nodiscard]] Found run(const Matrix<T>& queries, const ProgressCallback& progress) const {
    const Index count = queries.rows();
    const Index batch = batch_size(queries);
    std::vector<Matrix<double>> squares;
    std::vector<Matrix<Index>> positions;
    std::vector<Matrix<Index>> in_doubt;
    for (Index first = 0; first < count; first += batch) {
      const Index end = std::min(first + batch, count);
      const Found part = run_batch(queries.slice({first, end}));
      squares.push_back(part.squares);
      positions.push_back(part.positions);
      in_doubt.push_back(part.in_doubt);
      const double left = static_cast<double>(count - end) / static_cast<double>(count);
      if (progress) progress({"nearest", end, left, 0});
    }
    return {vstack(squares).eval(), vstack(positions).eval(), vstack(in_doubt).eval()};
  }

 private:
  [[nodiscard]] Matrix<Rough> roughened(const Matrix<T>& rows) const {
    return shifted(rows, origin_).template cast<Rough>();
  }

  /// Keeps what a batch stores to about the size of the operands, and to a few large blocks.
  [[nodiscard]] Index batch_size(const Matrix<T>& queries) const {
    const auto cells_of = [](const Matrix<T>& matrix) {
      return matrix.is_sparse() ? matrix.nnz() : matrix.rows() * matrix.cols();
    };
    const Index cells = cells_of(queries) + cells_of(points_);
    const Index room = std::clamp(cells, Index{1} << 20U, Index{1} << 26U);
    const bool are_sparse = queries.is_sparse() && points_.is_sparse();
    const Index width = are_sparse ? cells / (queries.rows() + points_.rows()) : points_.cols();
    Index most = room / (candidates_ * (width + 1));
    if (queries.is_sparse() || points_.is_sparse()) {
      // A sparse product is stored.
      const Index longest = std::max(points_.rows(), suits_dense_queries() ? points_.cols() : 0);
      most = std::min(most, std::min(4 * room, Index{1} << 27U) / longest);
    }
    const Index batches = (queries.rows() - 1) / std::max<Index>(most, 1) + 1;
    return (queries.rows() - 1) / batches + 1;
  }

  /// A product with dense columns needs no sort, and these are hardly larger than the product.
  [[nodiscard]] bool suits_dense_queries() const {
    return points_.is_sparse() && points_.cols() <= std::max<Index>(4 * points_.rows(), 4096);
  }

  [[nodiscard]] Found run_batch(const Matrix<T>& queries) const {
    Matrix<Rough> rough = roughened(queries);
    const Matrix<double> lengths = squared_lengths(rough).eval();
    if (suits_dense_queries()) rough = rough.to_dense();
    const auto [ranks, places] =
        smallest(bases_.t() + matmul((-2 * rough).eval(), rough_.t()), candidates_, per_row);

    const Matrix<Index> candidates = sort(places, per_row);
    const auto [squares, columns] = smallest(measure(queries, candidates), k_, per_row);
    const Matrix<double> farthest = squares.slice(all, {k_ - 1, k_});
    const double underflow =
        static_cast<double>(points_.cols() + 8) * std::numeric_limits<Rough>::min();
    const Matrix<double> bound =
        ranks.slice(all, {candidates_ - 1, candidates_}).template cast<double>() +
        (1 - error_) * lengths - underflow;
    // A distance that only rounding tells from the last is as good as that.
    const Matrix<double> in_doubt = (1 - 8 * error_) * farthest > maximum(bound, 0);
    const Index are_others = candidates_ < points_.rows() ? 1 : 0;
    return {squares, pick(candidates, columns), (in_doubt.cast<Index>() * are_others).eval()};
  }

  [[nodiscard]] Matrix<double> measure(const Matrix<T>& queries,
                                       const Matrix<Index>& candidates) const {
    const Index pairs = queries.rows() * candidates_;
    const Matrix<Index> owners =
        floor_div(runtime_of(queries).template arange<Index>(pairs), candidates_);
    const Matrix<T> from = take_rows(queries, owners);
    const Matrix<T> to = take_rows(points_, reshape(candidates, pairs, 1));
    return reshape(squared_lengths(to.template cast<double>() - from.template cast<double>()),
                   queries.rows(), candidates_);
  }

  Matrix<T> points_;
  std::optional<Matrix<T>> origin_;
  Index k_, candidates_;
  double error_;  ///< Of a squared distance by the product, for the two squared lengths.
  Matrix<Rough> rough_;
  Matrix<Rough> bases_;  ///< The points' squared lengths, less their share of that error.
};

Index first_candidates(Index k) { return k + k / 4 + 4; }

/// What the searches for queries in doubt share.
struct SecondSearch {
  Matrix<double> points;
  Index k = 0;

  /// Replaces the rows of `found` that are in doubt.
  void settle(Found& found, const Matrix<double>& queries,
              const std::optional<Matrix<double>>& origin, Index candidates) const {
    if (max(found.in_doubt).item() == 0) return;
    const Matrix<double> unsure = filter_rows(queries, found.in_doubt);
    const Found again = unsure.is_sparse() || points.is_sparse()
                            ? search(unsure, origin, 4 * candidates)
                            : search_halves(unsure, candidates);
    found = interleave(found.in_doubt, again, found,
                       runtime_of(queries).template arange<Index>(queries.rows()));
  }

  [[nodiscard]] Found search(const Matrix<double>& queries,
                             const std::optional<Matrix<double>>& origin, Index candidates) const {
    Found found = Search<double, double>(points, origin, k, candidates).run(queries, {});
    settle(found, queries, origin, candidates);
    return found;
  }

  /// The nearer the origin is to the queries, the smaller are the errors that matter.
  [[nodiscard]] Found search_halves(const Matrix<double>& queries, Index candidates) const {
    const Matrix<double> low = min(queries, per_col);
    const Matrix<double> spread = max(queries, per_col) - low;
    if (max(spread).item() == 0) return search(queries, low, 4 * candidates);
    const Index col = argmax(spread).item();
    const Range widest{col, col + 1};
    const Matrix<Index> is_high =
        (queries.slice(all, widest) - low.slice(all, widest) > spread.slice(all, widest) / 2)
            .cast<Index>()
            .eval();
    const auto search_half = [&](const Matrix<Index>& mask) {
      const Matrix<double> half = filter_rows(queries, mask);
      return search(half, mean(half, per_col).eval(), 4 * first_candidates(k));
    };
    const Found high = search_half(is_high);
    return interleave(is_high, high, search_half(1 - is_high), cumsum(1 - is_high, per_col) - 1);
  }

  /// The rows of `chosen` in turn where the mask is 1, and elsewhere those of `others` at `places`.
  [[nodiscard]] static Found interleave(const Matrix<Index>& mask, const Found& chosen,
                                        const Found& others, const Matrix<Index>& places) {
    const Matrix<Index> rows =
        where(mask, cumsum(mask, per_col) - 1, places + chosen.squares.rows()).eval();
    return {take_rows(vstack({chosen.squares, others.squares}), rows),
            take_rows(vstack({chosen.positions, others.positions}), rows), mask * 0};
  }
};

template <Real T>
Frame<T> frame_for(const Matrix<T>& queries, const Matrix<T>& points) {
  const double magnitude = largest_cell("nearest", "the queries", queries);
  // An origin would be larger than such points.
  if (points.is_sparse() && points.cols() > points.nnz()) {
    const double most = std::max(magnitude, largest_cell("nearest", "the points", points));
    return {safe_scale<T>(most), {}};
  }
  return Frame<T>::of("nearest", "the points", points, magnitude);
}

/// Its squares are those of the cells times `scale`, which it sets.
template <Real Rough, Real T>
Found euclidean_neighbours(const Matrix<T>& queries, const Matrix<T>& points, Index k,
                           const ProgressCallback& progress, double& scale) {
  const Frame<T> frame = frame_for(queries, points);
  scale = frame.scale;
  check_squares("nearest", points, scale);
  const Matrix<T> from = scaled(queries, scale);
  const Matrix<T> to = scaled(points, scale);
  Found found = Search<T, Rough>(to, frame.origin, k, first_candidates(k)).run(from, progress);
  const auto origin =
      frame.origin ? std::optional(frame.origin->template cast<double>()) : std::nullopt;
  SecondSearch{to.template cast<double>(), k}.settle(found, from.template cast<double>(), origin,
                                                     first_candidates(k));
  return found;
}

/// Rows of length 1, between which a squared distance is twice the cosine distance.
class Directions {
 public:
  template <Real T>
  Directions(std::string_view name, const Matrix<T>& rows)
      : cells_(rows.template cast<double>()),
        lengths_(norm(rows.template cast<double>(), per_row).eval()) {
    std::ignore = largest_cell("nearest", name, lengths_);
  }

  [[nodiscard]] bool has_zeros() const { return min(lengths_).item() == 0; }
  [[nodiscard]] Matrix<double> plain() const { return cells_ / lengths_; }

  /// With two more columns, along one of which the rows of zeros point.
  [[nodiscard]] Matrix<double> extended(Index column) const {
    const Matrix<double> is_zero = lengths_ == 0;
    return hstack({cells_ / (lengths_ + is_zero),
                   is_zero * (runtime_of(cells_).template arange<double>(2).t() == column)});
  }

 private:
  Matrix<double> cells_, lengths_;
};

}  // namespace
}  // namespace algorithms

template <class T>
Neighbours<T> nearest(const Matrix<T>& queries, const Matrix<T>& points, Index k,
                      const NearestOptions& options) {
  using namespace algorithms;  // NOLINT(google-build-using-namespace): this is their entry point
  Runtime runtime = runtime_of(queries, "nearest");
  std::ignore = runtime_of(points, "nearest");
  if (queries.cols() != points.cols()) {
    throw ShapeError{fmt::format("nearest: the queries have {} columns, but the points have {}",
                                 queries.cols(), points.cols())};
  }
  check_k("nearest", k, 0, points.rows(), "points");
  if (options.metric != Metric::euclidean && options.metric != Metric::cosine) {
    throw ArgumentError{"nearest: valid metrics are euclidean and cosine"};
  }
  if (k == 0 || queries.rows() == 0) {
    return {runtime.zeros<T>(queries.rows(), k), runtime.zeros<Index>(queries.rows(), k)};
  }
  double scale = 1;
  if (options.metric == Metric::euclidean) {
    const Found found = euclidean_neighbours<T>(queries, points, k, options.progress, scale);
    return {(sqrt(found.squares) / scale).template cast<T>().eval(), found.positions};
  }
  const Directions from("the queries", queries);
  const Directions to("the points", points);
  const bool has_zeros = from.has_zeros() || to.has_zeros();
  const Found found =
      euclidean_neighbours<T>(has_zeros ? from.extended(0) : from.plain(),
                              has_zeros ? to.extended(1) : to.plain(), k, options.progress, scale);
  return {minimum(found.squares / 2, 2).template cast<T>().eval(), found.positions};
}

template Neighbours<float> nearest(const Matrix<float>&, const Matrix<float>&, Index,
                                   const NearestOptions&);
template Neighbours<double> nearest(const Matrix<double>&, const Matrix<double>&, Index,
                                    const NearestOptions&);

}  // namespace spillway
