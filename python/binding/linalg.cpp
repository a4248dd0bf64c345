#include <tuple>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

FactorShape factor_shape(bool is_square) {
  return is_square ? FactorShape::square : FactorShape::thin;
}

void bind_products(nb::module_& module) {
  module.def(
      "matmul", [](Array a, Array b) { return matmul(std::move(a), std::move(b)); }, unlocked);
  module.def(
      "tensordot",
      [](Array a, Array b, std::vector<int> first, std::vector<int> second) {
        return tensordot(std::move(a), std::move(b), std::move(first), std::move(second));
      },
      unlocked);
  module.def("vecdot", vecdot, unlocked);
  module.def("cross", cross, unlocked);
  module.def("outer", outer, unlocked);
  module.def("matrix_power", matrix_power, unlocked);
  module.def("diagonal", diagonal, unlocked);
}

}  // namespace

void bind_linalg(nb::module_& module) {
  bind_products(module);
  module.def("solve", [](Array a, Array b) { return solve(std::move(a), std::move(b)); }, unlocked);
  module.def("inverse", [](Array a) { return inverse(std::move(a)); }, unlocked);
  module.def("cholesky", [](Array a) { return cholesky(std::move(a)); }, unlocked);
  module.def("det", det, unlocked);
  module.def(
      "log_det",
      [](Array a) {
        auto [sign, log_abs] = log_det(std::move(a));
        return std::pair(std::move(sign), std::move(log_abs));
      },
      unlocked);
  module.def(
      "qr",
      [](Array a, bool is_square) {
        auto [q, r] = qr(std::move(a), factor_shape(is_square));
        return std::pair(std::move(q), std::move(r));
      },
      unlocked);
  module.def(
      "eigh",
      [](Array a) {
        auto [values, vectors] = eigh(std::move(a));
        return std::pair(std::move(values), std::move(vectors));
      },
      unlocked);
  module.def(
      "svd",
      [](Array a, bool is_square) {
        auto [u, s, vt] = svd(std::move(a), factor_shape(is_square));
        return std::tuple(std::move(u), std::move(s), std::move(vt));
      },
      unlocked);
  module.def("pinv", [](const Array& a) { return pinv(a); }, unlocked);
  module.def(
      "pinv", [](const Array& a, ArrayOrScalar tolerance) { return pinv(a, std::move(tolerance)); },
      unlocked);
  module.def("matrix_rank", [](const Array& a) { return matrix_rank(a); }, unlocked);
  module.def(
      "matrix_rank",
      [](const Array& a, ArrayOrScalar tolerance) { return matrix_rank(a, std::move(tolerance)); },
      unlocked);
  module.def(
      "lstsq",
      [](const Array& a, const Array& b, std::optional<double> tolerance) {
        return lstsq(a, b, {tolerance, true});
      },
      unlocked, nb::arg(), nb::arg(), nb::arg().none());
  nb::enum_<MatrixNorm>(module, "MatrixNorm")
      .value("frobenius", MatrixNorm::frobenius)
      .value("nuclear", MatrixNorm::nuclear)
      .value("highest_value", MatrixNorm::highest_value)
      .value("lowest_value", MatrixNorm::lowest_value)
      .value("highest_col", MatrixNorm::highest_col)
      .value("lowest_col", MatrixNorm::lowest_col)
      .value("highest_row", MatrixNorm::highest_row)
      .value("lowest_row", MatrixNorm::lowest_row);
  module.def(
      "matrix_norm",
      [](Array a, MatrixNorm kind, bool keepdims) {
        return matrix_norm(std::move(a), kind, {keepdims});
      },
      unlocked);
}

}  // namespace spillway::python
