// Matrices, for what arrays cannot be: sparse. The package makes the operands' types agree.
#include <nanobind/ndarray.h>

#include <spillway/indexing.hpp>
#include <spillway/sparse.hpp>

#include "python/binding/any_matrix.hpp"
#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

template <class T>
using HostVector = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

template <class T>
AnyMatrix upload_csr(Runtime& owner, Index rows, Index cols, const HostVector<Index>& offsets,
                     const HostVector<Index>& columns, const HostVector<T>& values) {
  const auto span_of = [](const auto& cells) { return std::span(cells.data(), cells.size()); };
  const Unlocked guard;
  return AnyMatrix(
      owner.from_csr<T>(rows, cols, span_of(offsets), span_of(columns), span_of(values)));
}

/// The offsets, the columns and the values.
std::tuple<nb::bytearray, nb::bytearray, nb::bytearray> download_csr(const AnyMatrix& self) {
  std::vector<Index> offsets;
  std::vector<Index> columns;
  std::vector<std::byte> values;
  without_lock([&] {
    detail::read_csr(self.handle(), offsets, columns, [&](std::span<const std::byte> more) {
      values.insert(values.end(), more.begin(), more.end());
    });
  });
  const auto bytes_of = [](auto& cells) {  // Each is freed before the next is copied.
    const auto taken = std::move(cells);
    return nb::bytearray(taken.data(), std::span(taken).size_bytes());
  };
  return {bytes_of(offsets), bytes_of(columns), bytes_of(values)};
}

AnyMatrix with_number(const AnyMatrix& self, detail::Operation operation, Scalar number,
                      bool is_reflected) {
  const detail::Operand other = with_sparse_type(self.dtype(), [&]<class T>(T /*cell*/) {
    T cell = std::visit([](auto value) { return static_cast<T>(value); }, number.value);
    return detail::to_operand<T>(cell);
  });
  return self.with(is_reflected ? detail::binary(operation, other, {self.handle()})
                                : detail::binary(operation, {self.handle()}, other));
}

void bind_matrix_names(nb::module_& module) {
  nb::enum_<detail::Operation> operations(module, "Operation");
#define SPILLWAY_VALUE(name, ...) operations.value(#name, detail::Operation::name);
  SPILLWAY_FUNCTIONS(SPILLWAY_VALUE)
#undef SPILLWAY_VALUE
  nb::enum_<detail::Reduction>(module, "Reduction")
      .value("sum", detail::Reduction::sum)
      .value("mean", detail::Reduction::mean)
      .value("var", detail::Reduction::var)
      .value("min", detail::Reduction::min)
      .value("max", detail::Reduction::max)
      .value("argmin", detail::Reduction::argmin)
      .value("argmax", detail::Reduction::argmax);
  nb::enum_<Axis>(module, "Axis")
      .value("whole", Axis::whole)
      .value("per_row", Axis::per_row)
      .value("per_col", Axis::per_col);
}

}  // namespace

void bind_sparse(nb::module_& module) {
  using Self = const AnyMatrix&;
  using Bounds = std::pair<Index, Index>;
  bind_matrix_names(module);
  nb::class_<AnyMatrix> type(module, "Matrix");
  const auto method = [&](const char* name, auto function) { type.def(name, function, unlocked); };
  type.def_prop_ro("dtype", &AnyMatrix::dtype)
      .def_prop_ro("is_sparse", [](Self a) { return detail::is_sparse(a.handle()); })
      .def_prop_ro(
          "shape",
          [](Self a) { return Bounds(detail::rows(a.handle()), detail::cols(a.handle())); })
      .def("to_csr", download_csr);
  method("to_array", [](Self a) { return array_of(a.handle(), a.dtype()); });
  method("to_sparse", [](Self a) { return a.with(detail::to_sparse(a.handle())); });
  method("eval", [](Self a) { detail::eval({&a.handle()}); });
  method("nnz", [](Self a) { return detail::count_nonzero(a.handle()); });
  method("cast", [](Self a, DType to) { return AnyMatrix(detail::cast(a.handle(), to), to); });
  method("transpose", [](Self a) { return a.with(detail::transpose(a.handle())); });
  method("diag", [](Self a) { return a.with(detail::diag(a.handle())); });
  method("reshape", [](Self a, Index rows, Index cols) {
    return a.with(detail::reshape(a.handle(), rows, cols));
  });
  method("slice", [](Self a, Bounds rows, Bounds cols) {
    return a.with(detail::slice(a.handle(), {rows.first, rows.second}, {cols.first, cols.second}));
  });
  method("take", [](Self a, const Array& positions, int axis) {
    return a.with(
        (axis == 0 ? detail::take_rows : detail::take_cols)(a.handle(), handle_of(positions)));
  });
  method("unary", [](Self a, detail::Operation operation) {
    return a.with(detail::unary(operation, a.handle()));
  });
  method("binary", [](Self a, detail::Operation operation, Self b) {
    return a.with(detail::binary(operation, {a.handle()}, {b.handle()}));
  });
  method("with_number", with_number);
  method("matmul", [](Self a, Self b) { return a.with(detail::matmul(a.handle(), b.handle())); });
  method("reduce", [](Self a, detail::Reduction reduction, Axis axis, Index ddof) {
    const bool gives_positions =
        reduction == detail::Reduction::argmin || reduction == detail::Reduction::argmax;
    return array_of(detail::reduce(reduction, a.handle(), axis, ddof),
                    gives_positions ? DType::int64 : a.dtype());
  });
  method("norm", [](Self a, Axis axis, double order) {
    return array_of(detail::norm(a.handle(), axis, order), a.dtype());
  });

  module.def(
      "matrix_of", [](const Array& x) { return AnyMatrix(handle_of(x), x.dtype()); }, unlocked);
  module.def("from_csr", upload_csr<float>);
  module.def("from_csr", upload_csr<double>);
  module.def(
      "from_coo",
      [](Index rows, Index cols, const Array& row, const Array& col, const Array& value) {
        return AnyMatrix(
            detail::from_coo(rows, cols, handle_of(row), handle_of(col), handle_of(value)),
            value.dtype());
      },
      unlocked);
  module.def(
      "one_hot",
      [](const Array& labels, Index classes, DType cells) {
        return AnyMatrix(detail::one_hot(handle_of(labels), classes, cells), cells);
      },
      unlocked);
  module.def(
      "stack_matrices",
      [](const std::vector<AnyMatrix>& parts, bool vertically) {
        std::vector<detail::Handle> handles;
        handles.reserve(parts.size());
        for (const AnyMatrix& part : parts) handles.push_back(part.handle());
        return parts.at(0).with(detail::stack(std::move(handles), vertically));
      },
      unlocked);
}

}  // namespace spillway::python
