// New arrays, draws, and copies to and from the host.
#include <nanobind/ndarray.h>

#include <span>
#include <utility>

#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

template <class Byte>
using HostBytes = nb::ndarray<Byte, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

void bind_draws(nb::module_& module) {
  module.def(
      "uniform",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, DType type) {
        return type == DType::float32 ? Array(owner.random_uniform<float>(rows, cols, seed))
                                      : Array(owner.random_uniform<double>(rows, cols, seed));
      },
      unlocked);
  module.def(
      "normal",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, DType type) {
        return type == DType::float32 ? Array(owner.random_normal<float>(rows, cols, seed))
                                      : Array(owner.random_normal<double>(rows, cols, seed));
      },
      unlocked);
  module.def(
      "integers",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, Index low, Index high) {
        return Array(owner.random_integers(rows, cols, low, high, seed));
      },
      unlocked);
  module.def(
      "permutation",
      [](Runtime& owner, Index count, std::uint64_t seed) {
        return Array(owner.permutation(count, seed));
      },
      unlocked);
  module.def(
      "poisson",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, const Array& rate) {
        return Array(owner.random_poisson<double>(rows, cols, rate.to_matrix<double>(), seed));
      },
      unlocked);
  module.def(
      "gamma",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, const Array& shape) {
        return Array(owner.random_gamma<double>(rows, cols, shape.to_matrix<double>(), seed));
      },
      unlocked);
  module.def(
      "binomial",
      [](Runtime& owner, Index rows, Index cols, std::uint64_t seed, const Array& trials,
         const Array& chance) {
        return Array(owner.random_binomial<double>(rows, cols, trials.to_matrix<double>(),
                                                   chance.to_matrix<double>(), seed));
      },
      unlocked);
  module.def(
      "choice",
      [](Runtime& owner, Index count, std::uint64_t seed, const Array& weights, bool replaces) {
        const Matrix<double> column = weights.to_matrix<double>();
        return Array(replaces ? owner.random_choice(count, 1, column, seed)
                              : owner.random_subset(count, column, seed));
      },
      unlocked);
}

}  // namespace

void bind_creation(nb::module_& module) {
  module.def("from_bytes", [](Runtime& owner, const Shape& shape, DType type,
                              const HostBytes<const std::uint8_t>& cells) {
    const Unlocked guard;
    return View(
        from_bytes(owner, shape, type, std::as_bytes(std::span(cells.data(), cells.size()))));
  });
  module.def("copy_bytes_to", [](const View& x, const HostBytes<std::uint8_t>& cells) {
    const Unlocked guard;
    x.read().copy_bytes_to(std::as_writable_bytes(std::span(cells.data(), cells.size())));
  });
  module.def(
      "full",
      [](Runtime& owner, const Shape& shape, Scalar value, DType type) {
        return View(full(owner, shape, value, type));
      },
      unlocked);
  module.def(
      "arange",
      [](Runtime& owner, Scalar start, Scalar stop, Scalar step, std::optional<DType> type) {
        return arange(owner, start, stop, step, type);
      },
      unlocked, nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
  module.def(
      "linspace",
      [](Runtime& owner, double start, double stop, Index count, bool endpoint) {
        return linspace(owner, start, stop, count, {endpoint});
      },
      unlocked);
  module.def("eye", eye, unlocked);
  module.def("tril", tril, unlocked);
  module.def("triu", triu, unlocked);
  bind_draws(module);
}

}  // namespace spillway::python
