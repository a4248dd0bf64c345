// The iterative algorithms. Operands are `float32` or `float64` matrices, and vectors are columns.
#include <spillway/algorithms.hpp>

#include "python/binding/any_matrix.hpp"
#include "python/binding/parts.hpp"

namespace spillway::python {
namespace {

// What is made of a callable only refers to it, and so may be copied without the lock.
using MaybeCallable = std::optional<nb::callable>;

template <class T>
Operator<T> operator_of(const MaybeCallable& apply) {
  if (!apply) return {};
  return [&function = *apply](const Matrix<T>& x) {
    const Callback callback;
    const auto product = nb::cast<View>(function(Array(x)));
    return without_lock([&] { return product.read().template to_matrix<T>(); });
  };
}

ProgressCallback progress_of(const MaybeCallable& report) {
  if (!report) return {};
  return [&function = *report](const Progress& now) {
    const Callback callback;
    function(std::string(now.operation), now.iterations, now.residual, now.tolerance);
  };
}

/// A matrix, or the shape of one and its products.
struct LinearMap {
  Runtime* runtime;
  DType type;
  Index rows, cols;
  std::optional<AnyMatrix> matrix;
  MaybeCallable apply, apply_transposed;
};

/// Calls `work` without the lock, with a cell of that type.
template <class Work>
auto with_real_type(DType type, const Work& work) {
  const Unlocked guard;
  return type == DType::float32 ? work(float{}) : work(double{});
}

std::tuple<Array, Array, Array> run_svds(const LinearMap& a, Index k, bool centre,
                                         std::optional<double> tolerance,
                                         std::optional<Index> max_iterations, std::uint64_t seed,
                                         const MaybeCallable& progress) {
  const SvdsOptions options{centre, tolerance, max_iterations, seed, progress_of(progress)};
  return with_real_type(a.type, [&]<class T>(T /*cell*/) {
    const auto [u, s, vt] = a.matrix ? svds(a.matrix->as<T>(), k, options)
                                     : svds<T>(*a.runtime, a.rows, a.cols, operator_of<T>(a.apply),
                                               operator_of<T>(a.apply_transposed), k, options);
    return std::tuple(Array(u), Array(s), Array(vt));
  });
}

std::pair<Array, Array> run_eigsh(const LinearMap& a, Index k, bool smallest,
                                  std::optional<double> tolerance,
                                  std::optional<Index> max_iterations, std::uint64_t seed,
                                  const MaybeCallable& progress) {
  const EigshOptions options{smallest, tolerance, max_iterations, seed, progress_of(progress)};
  return with_real_type(a.type, [&]<class T>(T /*cell*/) {
    const auto [values, vectors] =
        a.matrix ? eigsh(a.matrix->as<T>(), k, options)
                 : eigsh<T>(*a.runtime, a.rows, operator_of<T>(a.apply), k, options);
    return std::pair(Array(values), Array(vectors));
  });
}

std::tuple<Array, Index, double> run_cg(const LinearMap& a, const AnyMatrix& b,
                                        const std::optional<AnyMatrix>& start,
                                        const MaybeCallable& preconditioner,
                                        std::optional<double> tolerance,
                                        std::optional<Index> max_iterations,
                                        const MaybeCallable& progress) {
  return with_real_type(a.type, [&]<class T>(T /*cell*/) {
    CgOptions<T> options{
        tolerance, max_iterations, operator_of<T>(preconditioner), {}, progress_of(progress)};
    if (start) options.start = start->as<T>();
    const Cg<T> found = a.matrix ? cg(a.matrix->as<T>(), b.as<T>(), options)
                                 : cg<T>(operator_of<T>(a.apply), b.as<T>(), options);
    return std::tuple(Array(found.x), found.iterations, found.residual);
  });
}

std::tuple<Array, Array, double> run_kmeans(const AnyMatrix& points, Index k, std::uint64_t seed,
                                            double tolerance, Index max_iterations,
                                            const std::optional<AnyMatrix>& start,
                                            bool refill_empty, const MaybeCallable& progress,
                                            const MaybeCallable& after_step) {
  return with_real_type(points.dtype(), [&]<class T>(T /*cell*/) {
    KmeansOptions<T> options{seed, tolerance,    max_iterations,
                             {},   refill_empty, progress_of(progress)};
    if (start) options.start = start->as<T>();
    if (after_step) {
      options.after_step = [&](const Matrix<T>& centres, const Matrix<Index>& labels) {
        const Callback callback;
        return nb::cast<bool>((*after_step)(Array(centres), Array(labels)));
      };
    }
    const Kmeans<T> found = kmeans(points.as<T>(), k, options);
    return std::tuple(Array(found.centres), Array(found.labels), found.inertia);
  });
}

std::pair<Array, Array> run_nearest(const AnyMatrix& queries, const AnyMatrix& points, Index k,
                                    Metric metric, const MaybeCallable& progress) {
  return with_real_type(points.dtype(), [&]<class T>(T /*cell*/) {
    const auto [distances, positions] =
        nearest(queries.as<T>(), points.as<T>(), k, {metric, progress_of(progress)});
    return std::pair(Array(distances), Array(positions));
  });
}

}  // namespace

void bind_algorithms(nb::module_& module) {
  nb::enum_<Metric>(module, "Metric")
      .value("euclidean", Metric::euclidean)
      .value("cosine", Metric::cosine);
  nb::class_<LinearMap>(module, "LinearMap")
      .def(nb::init<Runtime*, DType, Index, Index, std::optional<AnyMatrix>, MaybeCallable,
                    MaybeCallable>(),
           nb::keep_alive<1, 2>());
  module.def("svds", run_svds);
  module.def("eigsh", run_eigsh);
  module.def("cg", run_cg);
  module.def("kmeans", run_kmeans);
  module.def("nearest", run_nearest);
}

}  // namespace spillway::python
