// The entry points of the factorisations.
#include <fmt/format.h>

#include <limits>
#include <spillway/errors.hpp>

#include "kernels/types/dispatch.hpp"
#include "runtime/api/tolerances.hpp"
#include "runtime/graph/checks.hpp"
#include "runtime/ops/call.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/indices.hpp"
#include "runtime/ops/linalg/operations.hpp"
#include "runtime/ops/sparse/matrix.hpp"

double spillway::runtime::tolerance_for(std::string_view operation, ElementType type,
                                        const SolveOptions& options) {
  if (!options.tolerance) {
    return kernels::with_real_type(
        type, []<class T>(T) -> double { return std::numeric_limits<T>::epsilon(); });
  }
  if (*options.tolerance >= 0 && *options.tolerance < 1) return *options.tolerance;
  throw ArgumentError{fmt::format("{}: the tolerance is {}; it must be at least 0 and below 1",
                                  operation, *options.tolerance)};
}

namespace spillway::detail {

using namespace runtime;  // NOLINT(google-build-using-namespace): these are its entry points
using sparse::as_dense;

namespace {

bool is_empty(const Handle& matrix) { return matrix.node->layout().cells() == 0; }

Handle zeros_like(const Handle& matrix, Index rows, Index cols) {
  const Node& node = *matrix.node;
  return make_constant(node.engine(), node.type(),
                       new_layout("lstsq", *node.engine(), node.type(), rows, cols), 0);
}

void check_square(std::string_view operation, const Handle& matrix) {
  if (rows(matrix) == cols(matrix)) return;
  throw ShapeError{fmt::format("{}: a {} matrix is not square", operation, shape_of(matrix))};
}

void check_heights(std::string_view operation, const Handle& a, const Handle& b) {
  if (rows(a) == rows(b)) return;
  throw ShapeError{fmt::format("{}: a is {} and b is {}; their heights must agree", operation,
                               shape_of(a), shape_of(b))};
}

void check_shorter_side(std::string_view operation, const Handle& matrix) {
  if (std::min(rows(matrix), cols(matrix)) <= linalg::Problem::longest_side) return;
  throw ShapeError{fmt::format(
      "{}: the matrix is {}; a square of its shorter side is taken whole on one device, and that "
      "side may be at most {}",
      operation, shape_of(matrix), linalg::Problem::longest_side)};
}

double tolerance_for(std::string_view operation, const Handle& matrix,
                     const SolveOptions& options) {
  return runtime::tolerance_for(operation, matrix.node->type(), options);
}

double rank_tolerance(std::string_view operation, const Handle& matrix,
                      const SolveOptions& options) {
  check_shorter_side(operation, matrix);
  const double given = tolerance_for(operation, matrix, options);
  return options.tolerance ? given
                           : runtime::rank_tolerance(given, std::min(rows(matrix), cols(matrix)));
}

double value_tolerance(std::string_view operation, const Handle& matrix,
                       const SolveOptions& options) {
  check_shorter_side(operation, matrix);
  const double given = tolerance_for(operation, matrix, options);
  const auto [shorter, longer] = std::minmax({rows(matrix), cols(matrix)});
  return options.tolerance ? given : runtime::value_tolerance(given, shorter, longer);
}

void check_system(const Handle& a, const Handle& b) {
  if (rows(a) == cols(a) && rows(b) == rows(a)) return;
  throw ShapeError{fmt::format("solve: a is {} and b is {}; a must be square and as high as b",
                               shape_of(a), shape_of(b))};
}

LuParts checked_lu(std::string_view operation, const Handle& matrix,
                   std::optional<double> tolerance) {
  check_square(operation, matrix);
  const Handle dense = as_dense(matrix);
  return is_empty(dense) ? LuParts{dense, dense, dense, dense}
                         : linalg::lu(operation, dense, tolerance);
}

std::array<Handle, 2> determinant_of(const LuParts& parts) {
  if (!is_empty(parts[0])) return linalg::log_det(parts);
  return {number_like(parts[0], 1), number_like(parts[0], 0)};
}

}  // namespace

LuParts lu(const Handle& matrix, const SolveOptions& options) {
  return call("Lu", {&matrix}, Start::at_once,
              [&] { return checked_lu("Lu", matrix, tolerance_for("Lu", matrix, options)); });
}

Handle solve_by_lu(const LuParts& parts, bool transposed, const Handle& b) {
  return call("solve", {parts.data(), &b}, [&] {
    check_system(parts[0], b);
    return is_empty(b) ? as_dense(b) : linalg::solve_by_lu(parts, as_dense(b), transposed);
  });
}

std::array<Handle, 2> log_det(const LuParts& parts) {
  return call("log_det", {parts.data()}, [&] { return determinant_of(parts); });
}

std::array<Handle, 2> log_det(const Handle& matrix) {
  return call("log_det", {&matrix}, Start::at_once,
              [&] { return determinant_of(checked_lu("log_det", matrix, std::nullopt)); });
}

Handle inverse(Handle matrix, const SolveOptions& options) {
  return call("inverse", {&matrix}, [&] {
    check_square("inverse", matrix);
    const double tolerance = tolerance_for("inverse", matrix, options);
    Handle identity =
        make_cast(make_diagonal_mask(matrix.node->engine(), rows(matrix)), matrix.node->type());
    return linalg::solve(as_dense(std::move(matrix)), std::move(identity), tolerance);
  });
}

Handle pinv(const Handle& matrix, const SolveOptions& options) {
  return call("pinv", {&matrix}, Start::at_once, [&] {
    const double tolerance = value_tolerance("pinv", matrix, options);
    if (is_empty(matrix)) return zeros_like(matrix, cols(matrix), rows(matrix));
    return linalg::pinv(as_dense(matrix), tolerance);
  });
}

Index rank(const Handle& matrix, const SolveOptions& options) {
  const CallScope scope("rank", {&matrix});
  const double tolerance = value_tolerance("rank", matrix, options);
  return is_empty(matrix) ? 0 : read_index(linalg::rank(as_dense(matrix), tolerance));
}

Handle solve(Handle a, Handle b, const SolveOptions& options) {
  return call("solve", {&a, &b}, [&] {
    check_system(a, b);
    const double tolerance = tolerance_for("solve", a, options);
    return linalg::solve(as_dense(std::move(a)), as_dense(std::move(b)), tolerance);
  });
}

Handle solve_triangular(const Handle& a, const Handle& b, Triangle triangle) {
  constexpr const char* name = "solve_triangular";
  return call(name, {&a, &b}, Start::at_once, [&] {
    check_square(name, a);
    check_heights(name, a, b);
    if (triangle != Triangle::lower && triangle != Triangle::upper) {
      throw ArgumentError{"solve_triangular: valid triangles are lower and upper"};
    }
    if (is_empty(b)) return as_dense(b);
    return linalg::solve_triangular(name, as_dense(a), as_dense(b), triangle);
  });
}

Handle lstsq(const Handle& a, const Handle& b, const LstsqOptions& options) {
  return call("lstsq", {&a, &b}, Start::at_once, [&] {
    check_heights("lstsq", a, b);
    const double tolerance =
        (options.shortest ? value_tolerance : rank_tolerance)("lstsq", a, {options.tolerance});
    if (is_empty(a) || is_empty(b)) return zeros_like(a, cols(a), cols(b));
    return (options.shortest ? linalg::shortest_solution : linalg::lstsq)(as_dense(a), as_dense(b),
                                                                          tolerance);
  });
}

Handle cholesky(const Handle& matrix, const SolveOptions& options) {
  return call("cholesky", {&matrix}, Start::at_once, [&] {
    check_square("cholesky", matrix);
    const double tolerance = tolerance_for("cholesky", matrix, options);
    return is_empty(matrix) ? as_dense(matrix) : linalg::cholesky(as_dense(matrix), tolerance);
  });
}

std::array<Handle, 2> eigh(const Handle& matrix) {
  return call("eigh", {&matrix}, Start::at_once, [&]() -> std::array<Handle, 2> {
    check_square("eigh", matrix);
    check_shorter_side("eigh", matrix);
    if (is_empty(matrix)) return {zeros_like(matrix, 0, 1), as_dense(matrix)};
    return linalg::eigh(as_dense(matrix));
  });
}

std::array<Handle, 2> qr(const Handle& matrix) {
  return call("qr", {&matrix}, Start::at_once, [&]() -> std::array<Handle, 2> {
    check_shorter_side("qr", matrix);
    if (!is_empty(matrix)) return linalg::qr(as_dense(matrix));
    return {zeros_like(matrix, rows(matrix), 0), zeros_like(matrix, 0, cols(matrix))};
  });
}

std::array<Handle, 3> svd(const Handle& matrix) {
  return call("svd", {&matrix}, Start::at_once, [&]() -> std::array<Handle, 3> {
    check_shorter_side("svd", matrix);
    if (!is_empty(matrix)) return linalg::svd(as_dense(matrix));
    return {zeros_like(matrix, rows(matrix), 0), zeros_like(matrix, 0, 1),
            zeros_like(matrix, 0, cols(matrix))};
  });
}

}  // namespace spillway::detail
