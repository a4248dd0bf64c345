// Many small matrices share each task, and others take the routines for one matrix in turn.
#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "runtime/api/tolerances.hpp"
#include "runtime/nd/batches.hpp"
#include "runtime/nd/dtypes.hpp"
#include "runtime/nd/mapping.hpp"

namespace spillway {

using namespace runtime::nd;  // NOLINT(google-build-using-namespace): these are its entry points

namespace {

using kernels::batch::Routine;
using Handles = std::vector<detail::Handle>;

template <std::size_t Count>
Handles all_of_them(std::array<detail::Handle, Count> results) {
  return {std::make_move_iterator(results.begin()), std::make_move_iterator(results.end())};
}

Handles factor_one(Routine routine, Handles operands, const SolveOptions& options) {
  switch (routine) {
    case Routine::solve:
      return {detail::solve(std::move(operands[0]), std::move(operands[1]), options)};
    case Routine::log_det: return all_of_them(detail::log_det(operands[0]));
    case Routine::cholesky: return {detail::cholesky(operands[0], options)};
    case Routine::qr: return all_of_them(detail::qr(operands[0]));
    case Routine::eigh: return all_of_them(detail::eigh(operands[0]));
    case Routine::svd: break;
  }
  return all_of_them(detail::svd(operands[0]));
}

/// Each result has two axes after those of the batch, and the operands' real type.
std::vector<Array> factor_all(const char* name, Routine routine, const Shape& batch_shape,
                              std::vector<Array> operands, const SolveOptions& options = {}) {
  const DType type = real_or_double(result_type(operands[0].dtype(), operands.back().dtype()));
  const DType wide = kernels::arithmetic_type(type);
  for (Array& operand : operands) operand = operand.cast(wide);
  const double tolerance = runtime::tolerance_for(name, wide, options);
  const Index m = operands[0].extent(-2);
  const Index n = operands[0].extent(-1);
  const Index sides = routine == Routine::solve ? operands[1].extent(-1) : 0;
  const Index count = product_of(batch_shape);

  std::vector<Array> results;
  if (count == 0 || operands.back().size() == 0) {
    Runtime owner = runtime_of(operands[0]);
    for (const auto& item : runtime::batch::results_of(routine, m, n, sides)) {
      // The determinant of no cells is 1.
      const int cell = routine == Routine::log_det && results.empty() ? 1 : 0;
      results.push_back(full(owner, followed_by(batch_shape, {item.rows, item.cols}), cell, type));
    }
    return results;
  }
  const bool may_share =
      count > 1 && runtime::batch::is_small(*matrix_in(name, operands[0]).node->engine(), wide,
                                            m * std::max(n, sides));
  const kernels::batch::Factor request{
      routine,   wide, static_cast<int>(m), static_cast<int>(n), static_cast<int>(sides),
      tolerance, count};
  Batches batches(name, batch_shape, std::move(operands));
  if (may_share && request.is_small()) {
    results = batches.together([&](std::vector<runtime::batch::Batch> all) {
      return runtime::batch::factor(name, request, std::move(all));
    });
  } else {
    results = batches.one_by_one(
        [&](Handles matrices) { return factor_one(routine, std::move(matrices), options); });
  }
  for (Array& result : results) result = result.cast(type);
  return results;
}

std::vector<Array> factor_all(const char* name, Routine routine, Array matrices,
                              const SolveOptions& options = {}) {
  if (routine == Routine::qr || routine == Routine::svd) {
    check_ndim_at_least(name, matrices, 2);
  } else {
    check_square(name, matrices);
  }
  const Shape batch_shape = batch_shape_of(matrices);
  return factor_all(name, routine, batch_shape, list_of_arrays(std::move(matrices)), options);
}

/// Tall matrices, made square by columns of zeros. The q of their QR is then square too.
Array padded(Array tall) {
  Shape shape = tall.shape();
  shape.back() = tall.extent(-2) - shape.back();
  Runtime owner = runtime_of(tall);
  Array padding = zeros(owner, shape, tall.dtype());
  return concat(list_of_arrays(std::move(tall), std::move(padding)), -1);
}

/// Orthonormal columns, and after them those that they leave.
Array completed(const Array& tall) {
  if (tall.extent(-1) == tall.extent(-2)) return tall;
  return concat({tall, qr(padded(tall)).q[{ellipsis, Slice{.start = tall.extent(-1)}}]}, -1);
}

}  // namespace

Array solve(Array a, Array b, const SolveOptions& options) {
  check_together("solve", a, b);
  const bool is_vector = b.ndim() == 1;
  const auto batch_shape = common_shape(batch_shape_of(a), batch_shape_of(b));
  if (a.ndim() < 2 || b.ndim() == 0 || a.extent(-2) != a.extent(-1) ||
      b.extent(is_vector ? 0 : -2) != a.extent(-1) || !batch_shape) {
    throw ShapeError{
        fmt::format("solve: a is {} and b is {}; a's matrices must be square and as high as b's, "
                    "and their batches must broadcast",
                    describe(a), describe(b))};
  }
  if (is_vector) b = expand_dims(std::move(b), 1);
  checked_size("solve", followed_by(*batch_shape, {b.extent(-2), b.extent(-1)}));
  Array x = std::move(factor_all("solve", Routine::solve, *batch_shape,
                                 list_of_arrays(std::move(a), std::move(b)), options)[0]);
  return is_vector ? squeeze(std::move(x), -1) : x;
}

Array inverse(Array squares, const SolveOptions& options) {
  check_square("inverse", squares);
  Runtime owner = runtime_of(squares);
  Array identity = eye(owner, squares.extent(-1), squares.extent(-1), 0, squares.dtype());
  const Shape batch_shape = batch_shape_of(squares);
  return factor_all("inverse", Routine::solve, batch_shape,
                    list_of_arrays(std::move(squares), std::move(identity)), options)[0];
}

Array cholesky(Array squares, const SolveOptions& options) {
  return factor_all("cholesky", Routine::cholesky, std::move(squares), options)[0];
}

LogDetArrays log_det(Array squares) {
  const std::vector<Array> parts = factor_all("log_det", Routine::log_det, std::move(squares));
  return {squeeze(parts[0], {-2, -1}), squeeze(parts[1], {-2, -1})};
}

// In `double`, since the exponential magnifies the rounding of the logarithm.
Array det(const Array& squares) {
  check_square("det", squares);
  const DType type = real_or_double(squares.dtype());
  auto [sign, log_abs] = log_det(squares.cast(DType::float64));
  return (std::move(sign) * exp(std::move(log_abs))).cast(type);
}

QrArrays qr(Array matrices, FactorShape shape) {
  check_ndim_at_least("qr", matrices, 2);
  const Index width = matrices.extent(-1);
  if (shape == FactorShape::square && matrices.extent(-2) > width) {
    const auto [q, r] = qr(padded(std::move(matrices)));
    return {q, r[{ellipsis, Slice{.stop = width}}]};
  }
  const std::vector<Array> parts = factor_all("qr", Routine::qr, std::move(matrices));
  return {parts[0], parts[1]};
}

EighArrays eigh(Array squares) {
  const std::vector<Array> parts = factor_all("eigh", Routine::eigh, std::move(squares));
  return {squeeze(parts[0], -1), parts[1]};
}

SvdArrays svd(Array matrices, FactorShape shape) {
  const std::vector<Array> parts = factor_all("svd", Routine::svd, std::move(matrices));
  if (shape == FactorShape::thin) return {parts[0], squeeze(parts[1], -1), parts[2]};
  return {completed(parts[0]), squeeze(parts[1], -1),
          matrix_transpose(completed(matrix_transpose(parts[2])))};
}

}  // namespace spillway
