// Products with a sparse operand. The method follows from the shapes and the counts of entries.
#include <algorithm>

#include "runtime/ops/array/groups.hpp"
#include "runtime/ops/cellwise.hpp"
#include "runtime/ops/product.hpp"
#include "runtime/ops/sparse/expansion.hpp"
#include "runtime/ops/sparse/operations.hpp"

namespace spillway::runtime::sparse {
namespace {

// From these shares of the dense product's multiplications on, a BLAS does it all sooner.
constexpr double dense_by_dense_share = 1.0 / 8;
constexpr double sparse_by_sparse_share = 1.0 / 256;
constexpr Index fewest_blas_columns = 16;

double density_of(const Handle& matrix) {
  return static_cast<double>(Tiles(matrix.node).entries()) /
         static_cast<double>(std::max<Index>(matrix.node->layout().cells(), 1));
}

/// A BLAS would multiply an infinite cell by the other operand's unstored zeros.
bool is_finite(const Handle& matrix) {
  const Handle numbers{numbers_of(matrix).node};
  return sparse::count_nonzero(apply(Operation::multiply, numbers, number_like(numbers, 0))) == 0;
}

/// Its runs are added up apart, so they must not be rounded to `float` in between.
Handle sum_products(const Tiles& left, const Tiles& right) {
  const Tiles sums(expand(widened(left), widened(right), Products::need_sorting).node);
  return converted(sums, left.type()).matrix();
}

/// In `double`, as the other methods are: the density of an operand must not decide the accuracy.
Handle multiply_by_blas(const Handle& left, const Handle& right) {
  const auto operand = [](const Handle& matrix) {
    if (!is_sparse(matrix)) return make_cast(matrix, ElementType::float64);
    return Handle{widened(Tiles(matrix.node)).dense().node, matrix.transposed};
  };
  return make_cast(make_product(operand(left), operand(right)), left.node->type());
}

}  // namespace

Handle matmul(const Handle& left, const Handle& right) {
  std::ignore = make_product(as_dense(left), as_dense(right));  // It checks the shapes.
  // The BLAS would round whole numbers, and only reals have a kernel that folds several columns.
  const bool is_real = kernels::is_real_type(left.node->type());
  if (is_sparse(left) && is_sparse(right)) {
    if (is_real && density_of(left) * density_of(right) >= sparse_by_sparse_share &&
        std::min(rows(left), cols(right)) >= fewest_blas_columns && is_finite(left) &&
        is_finite(right)) {
      return sparsify(multiply_by_blas(left, right));
    }
    return sum_products(upright(left), upright(right));
  }
  const bool on_left = is_sparse(left);
  const Handle sparse = on_left ? left : make_transpose(right);
  const Handle dense = on_left ? right : make_transpose(left);
  if (const auto groups = cols(dense) > 0 ? groups_of(sparse) : std::nullopt) {
    // The order of the sums must not depend on how the labels happen to be cut.
    const Handle alike = recut(*groups, {layout_of(dense).rows, Cuts(1)});
    Handle sums = array::sum_by_group(dense, alike, rows(sparse));
    return on_left ? sums : make_transpose(std::move(sums));
  }
  if (!is_real) {
    const Handle sums = as_dense(sum_products(upright(sparse), upright(sparsify(dense))));
    return on_left ? sums : make_transpose(sums);
  }
  if (density_of(sparse) >= dense_by_dense_share && cols(dense) >= fewest_blas_columns &&
      is_finite(dense)) {
    return multiply_by_blas(left, right);
  }
  Handle result = multiply(upright(sparse), dense);
  return on_left ? result : make_transpose(std::move(result));
}

Handle take_rows(const Handle& matrix, const Handle& indices) {
  const ElementType type = matrix.node->type();
  // Many of the stored columns are picked in one pass. For a few, the transpose soon pays, since it
  // is kept for later calls.
  if (matrix.transposed && 16 * rows(indices) >= rows(matrix)) {
    const Tiles choices(members_of(indices, rows(matrix), type).node);
    return make_transpose(expand(Tiles(matrix.node), choices, Products::need_sorting));
  }
  const Tiles choices(sparse::one_hot(indices, rows(matrix), type).node);
  return expand(choices, upright(matrix), Products::come_in_order);
}

Handle sum_by_group(const Handle& matrix, const Handle& groups, Index count) {
  return sum_products(Tiles(members_of(groups, count, matrix.node->type()).node), upright(matrix));
}

}  // namespace spillway::runtime::sparse
